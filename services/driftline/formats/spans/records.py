"""The records that one span adds to the log."""

from hashlib import sha256
from typing import Any

import msgspec

from driftline.events.span import MAX_ANCESTORS, Role
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.formats.spans.content import Blindness, Prompt, ToolUse, read_answer, read_execution
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.lineage import Heritage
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


class Trace(msgspec.Struct, gc=False):
    """Where a trace's records go. `run_id` and `system` outrank its own id and its service."""

    run_id: str | None = None
    system: str | None = None
    service: str | None = None


def trace_with(run_id: str | None, system: str | None, service: str | None) -> Trace:
    return Trace(run_id and _label(run_id, 512), system and _label(system), service and _label(service))


def cure_for(blind: Blindness, facts: Facts) -> str:
    return (facts.cure if blind in ("missing", "redacted") else None) or CURES[blind]


class Records:
    """Gives each record of a span the same run, agent and place in the trace."""

    def __init__(self, span: RawSpan, facts: Facts, heritage: Heritage, trace: Trace) -> None:
        self._span, self._facts = span, facts
        self._named = heritage.agent is not None
        agent = heritage.agent or span.resource.service or first_label(span.attributes, "app.name")
        # The nearest settle who is whose, and the farthest is where another request carries on.
        del heritage.ancestors[MAX_ANCESTORS - 1 : -1]
        self._ends_run = span.parent_id is None and trace.run_id is None and not span.logged
        self._shared: Event = {
            "run_id": trace.run_id or span.trace_id,
            "system": trace.system or trace.service or DEFAULT_SYSTEM,
            "agent": _label(agent or span.resource.application or STAND_IN),
            "event_id": f"{span.trace_id}:{span.id}{':log' if span.logged else ''}",
        }
        self._place: Event = {
            "id": span.id,
            "start_ns": span.start_ns,
            "end_ns": span.end_ns,
            "ancestors": heritage.ancestors,
            "rooted": heritage.rooted and not span.logged,
        }
        if span.logged:
            self._place["logged"] = True
        self._of_run: Event = {"tags": heritage.tags} if heritage.tags else {}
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
        event = self._event("tool", call=call)
        self._measure(event)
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
        given = _given(input=prompt.input, task=prompt.task())
        if span.logged:
            given |= _given(context=prompt.context())
            events += [self._event("prompt", f"prompt{_digest(repr(given))}") | given] if given else []
            if answer.text is None and not answer.calls:
                return events, None
            given = {}
        elif facts.failed and answer.text is None and not answer.calls:
            # A call that failed took no step. An agent that failed still names the steps beneath it.
            return [*events, self.scope() | _given(model=model if role == "model" else None)], None
        calls = answer.calls[:MAX_CALLS] if role == "model" else []
        step = self._event(role, call=calls[0] if calls else None)
        step |= given
        step |= _given(
            output=answer.text,
            model=model,
            tokens=facts.tokens,
            cost_usd=facts.cost_usd,
            context=prompt.context() if calls and not span.logged else None,
        )
        self._measure(step)
        if role == "model" and facts.response_id:
            step["span"]["response_id"] = _label(facts.response_id)
        self._mark(step, answer.blind)
        events.append(step)
        for number, call in enumerate(calls[1:], 1):
            events.append(request := self._event("request", f"request{number}", call))
            self._mark(request, answer.blind if call.arguments is None else None)
            step["step_id"] = request["step_id"] = span.id
        # Nothing is wrong with the settings of an agent whose steps came apart from it.
        return events, None if role == "agent" or "belief" in step else answer.blind

    def _event(self, role: Role, part: str = "", call: ToolUse | None = None, named: bool = True) -> Event:
        event, place = self._shared.copy(), self._place.copy()
        event["span"], place["role"] = place, role
        if part:
            event["event_id"] += f":{part}"
        if not (self._named and named):
            place["named"] = False
        if self._ends_run and role in ("agent", "scope"):
            place["ends_run"] = True
        # A model call that is a whole run has nothing after it.
        if role in ("model", "request") and (self._ends_run or (call is not None and call.served)):
            place["answered"] = True
        if call is not None:
            tool = event["tool"] = {"name": _label(str(call.name or "tool"))}
            if call.arguments is not None:
                tool["arguments"] = call.arguments
            if call.result is not None:
                tool["result"] = call.result
            if call.error:
                tool["error"] = call.error
            if call.id is not None:
                place["call_id"] = _label(call.id)
        return event

    def _mark(self, event: Event, blind: Blindness | None) -> None:
        if blind is None:
            return
        event["content"], event["span"]["cure"] = _CONTENT[blind], cure_for(blind, self._facts)
        if "tool" in event and "arguments" not in event["tool"] and "belief" not in event:
            event["reading"] = {}  # A bare name is nothing to read, and must not make the run look healthy.

    def _measure(self, event: Event) -> None:
        """Adds what holds for the run, the step's time, and what the sender says in `driftline.*` keys."""
        span, attributes = self._span, self._span.attributes
        event |= self._of_run
        event["timestamp"] = span.end_ns / 1e9
        if 0 < span.start_ns <= span.end_ns < span.start_ns + 10**18 and not span.logged:
            event["latency_s"] = (span.end_ns - span.start_ns) / 1e9
        if "driftline" not in self._facts.layout.namespaces and not span.resource.own:
            return
        if belief := _given(**{name: attributes.get(f"driftline.{name}") for name in _BELIEF_FIELDS}):
            event["belief"] = belief
            if "evidence_ids" in belief:
                belief["evidence_ids"] = structured(belief["evidence_ids"])
        for name in _TURN_FIELDS:
            if (value := attributes.get(key := f"driftline.{name}", span.resource.own.get(key))) is not None:
                event[name] = value


def _given(**fields: Any) -> Event:
    return {name: value for name, value in fields.items() if value is not None}


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


def _label(text: str, limit: int = 200) -> str:
    """Two long names stay two names."""
    return text if len(text) <= limit else f"{text[: limit - 9]}~{_digest(text)}"
