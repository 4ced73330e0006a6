"""The records that one span adds to the log."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from driftline.events.span import MAX_ANCESTORS, Role
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.formats.spans.content import Blindness, Prompt, ToolUse, read_answer, read_execution
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.lineage import inherited
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import first_label, structured

Event = dict[str, Any]

STAND_IN = "agent"
MAX_CALLS = 128

CURES: dict[Blindness, str] = {
    "missing": "turn on your framework's capture of content; for OpenTelemetry's own instrumentors, set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental",
    "redacted": "stop hiding content at the sender, and redact by driftline's policy instead",
    "dropped": "set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
    "cut": "raise or unset OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
}

_CONTENT = {"missing": "missing", "redacted": "redacted", "dropped": "truncated", "cut": "truncated"}
_BELIEF_FIELDS = ("claim", "stance", "confidence", "evidence_ids")
_TURN_FIELDS = (
    "task",
    "expected",
    "agent_count",
    "ground_truth",
    "experiment",
    "condition",
    "cohort",
    "final",
)
_OWN_KEYS = [f"driftline.{name}" for name in (*_BELIEF_FIELDS, *_TURN_FIELDS)]


@dataclass
class Trace:
    """Where a trace's records go. `run_id` and `system` outrank its own id and its service."""

    run_id: str | None = None
    system: str | None = None
    service: str | None = None

    def __post_init__(self) -> None:
        self.service = self.service and _label(self.service)
        self.run_id, self.system = (
            self.run_id and _label(self.run_id, 512),
            self.system and _label(self.system),
        )


def cure_for(blind: Blindness, facts: Facts) -> str:
    return (facts.cure if blind in ("missing", "redacted") else None) or CURES[blind]


def service_of(span: RawSpan) -> str | None:
    name = first_label(span.resource, "service.name")
    return None if name is None or name.startswith("unknown_service") else name


def _application_of(span: RawSpan) -> str | None:
    return first_label(span.attributes, "app.name") or first_label(span.resource, "app.name")


class Records:
    """Gives each record of a span the same run, agent and place in the trace."""

    def __init__(self, family: list[tuple[RawSpan, Facts]], trace: Trace, tags: dict[str, str]) -> None:
        """`family` is the span, and its ancestors as far as they are known."""
        self._span, self._facts = span, facts = family[0]
        agent = inherited(family, lambda each: each.agent)
        self._identity = f"{span.trace_id}:{span.id}{':log' if span.logged else ''}"
        self._named = agent is not None
        self._shared = {
            "run_id": trace.run_id or span.trace_id,
            "system": trace.system or trace.service or DEFAULT_SYSTEM,
            "agent": _label(agent or service_of(span) or _application_of(span) or STAND_IN),
        }
        ancestors = [each.parent_id for each, _ in family if each.parent_id is not None]
        # The nearest settle who is whose, and the farthest is where another request carries on.
        del ancestors[MAX_ANCESTORS - 1 : -1]
        self._ends_run = span.parent_id is None and trace.run_id is None and not span.logged
        self._place: Event = {"id": span.id, "start_ns": span.start_ns, "end_ns": span.end_ns}
        self._place |= {"ancestors": ancestors, "rooted": family[-1][0].parent_id is None and not span.logged}
        if span.logged:
            self._place["logged"] = True
        self._of_run: Event = {"tags": tags} if tags else {}
        if facts.kind != "tool" and (facts.failed or facts.at_limit):
            how = "step_limit" if facts.at_limit else "error"
            self._of_run["ending"] = _given(how=how, error=facts.error)

    def scope(self) -> Event:
        """It makes no turn, but may name the steps beneath it or end the run."""
        return self._event("scope", named=self._facts.kind in ("agent", "model")) | self._of_run

    def execution(self) -> tuple[list[Event], Blindness | None]:
        call, blind = read_execution(self._span, self._facts)
        if self._facts.only_answers:
            return [self._event("result", call=call)], None
        event = self._event("tool", call=call) | self._of_run | self._measures()
        self._mark(event, blind)
        return [event], blind

    def step(self, role: Role) -> tuple[list[Event], Blindness | None]:
        """Of a model's span, or of an agent's that has none beneath it."""
        span, facts = self._span, self._facts
        prompt = Prompt(facts)
        answer = read_answer(span, facts, prompt)
        model = facts.model and _label(facts.model)
        # Where only the model's client is instrumented, this is the one place where a tool's result shows.
        events = [
            self._event("result", f"result{_digest(repr(call)) if span.logged else index}", call)
            for index, call in enumerate(prompt.results[:MAX_CALLS], 1)
        ]
        given = _given(input=prompt.input, task=prompt.task)
        if span.logged:
            given |= _given(context=prompt.context)
            events += [self._event("prompt", f"prompt{_digest(repr(given))}") | given] if given else []
            if answer.text is None and not answer.calls:
                return events, None
            given = {}
        elif facts.failed and answer.text is None and not answer.calls:
            # A call that failed took no step. An agent that failed still names the steps beneath it.
            return [*events, self.scope() | _given(model=model if role == "model" else None)], None
        calls = answer.calls[:MAX_CALLS] if role == "model" else []
        step = self._event(role, call=calls[0] if calls else None) | given | self._of_run
        step |= _given(output=answer.text, model=model, tokens=facts.tokens, cost_usd=facts.cost_usd)
        step |= _given(context=prompt.context if calls and not span.logged else None) | self._measures()
        if role == "model" and facts.response_id:
            step["span"]["response_id"] = _label(facts.response_id)
        steps = [step, *(self._event("request", f"request{n}", call) for n, call in enumerate(calls[1:], 1))]
        for each in steps:
            self._mark(each, answer.blind if each is step or "arguments" not in each["tool"] else None)
            if len(calls) > 1:
                each["step_id"] = span.id
        # Nothing is wrong with the settings of an agent whose steps came apart from it.
        return events + steps, None if role == "agent" or "belief" in step else answer.blind

    def _event(self, role: Role, part: str = "", call: ToolUse | None = None, named: bool = True) -> Event:
        place = {**self._place, "role": role}
        event_id = f"{self._identity}:{part}" if part else self._identity
        event: Event = {**self._shared, "event_id": event_id, "span": place}
        if not (self._named and named):
            place["named"] = False
        if self._ends_run and role in ("agent", "scope"):
            place["ends_run"] = True
        # A model call that is a whole run has nothing after it.
        if role in ("model", "request") and (self._ends_run or (call is not None and call.served)):
            place["answered"] = True
        if call is not None:
            tool = _given(arguments=call.arguments, result=call.result, error=call.error or None)
            event["tool"] = {"name": _label(str(call.name or "tool")), **tool}
            if call.id is not None:
                place["call_id"] = _label(call.id)
        return event

    def _mark(self, event: Event, blind: Blindness | None) -> None:
        if blind is None:
            return
        event["content"], event["span"]["cure"] = _CONTENT[blind], cure_for(blind, self._facts)
        if "tool" in event and "arguments" not in event["tool"] and "belief" not in event:
            event["reading"] = {}  # A bare name is nothing to read, and must not make the run look healthy.

    def _measures(self) -> Event:
        """The step's time, and what the sender says in `driftline.*` attributes."""
        span, attributes = self._span, self._span.attributes
        measures: Event = {"timestamp": span.end_ns / 1e9}
        if 0 < span.start_ns <= span.end_ns < span.start_ns + 10**18 and not span.logged:
            measures["latency_s"] = (span.end_ns - span.start_ns) / 1e9
        if attributes.keys().isdisjoint(_OWN_KEYS) and span.resource.keys().isdisjoint(_OWN_KEYS):
            return measures
        if belief := _given(**{name: attributes.get(f"driftline.{name}") for name in _BELIEF_FIELDS}):
            measures["belief"] = belief
            if "evidence_ids" in belief:
                belief["evidence_ids"] = structured(belief["evidence_ids"])
        for name in _TURN_FIELDS:
            if (value := attributes.get(key := f"driftline.{name}", span.resource.get(key))) is not None:
                measures[name] = value
        return measures


def _given(**fields: Any) -> Event:
    return {name: value for name, value in fields.items() if value is not None}


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


def _label(text: str, limit: int = 200) -> str:
    """Two long names stay two names."""
    return text if len(text) <= limit else f"{text[: limit - 9]}~{_digest(text)}"
