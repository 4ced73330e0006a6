"""Spans to events for the log. Whatever needs spans of several requests is settled in observer/order."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import Any

import msgspec

from driftline.events.span import MAX_ANCESTORS, Role
from driftline.events.turn import DEFAULT_SYSTEM, REDACTED
from driftline.formats.faults import BUGS
from driftline.formats.spans import content
from driftline.formats.spans.content import Blindness, ToolUse
from driftline.formats.spans.facts import STEP_KINDS
from driftline.formats.spans.from_json import spans_from_json
from driftline.formats.spans.lineage import Lineage, key_of
from driftline.formats.spans.span import RawSpan, RunFrom
from driftline.formats.values import as_text, first_label, objects, structured

Event = dict[str, Any]

STAND_IN = "agent"
MAX_CALLS = 128
PROMPT_CHARS = 4000

ADVICE: dict[Blindness, str] = {
    "missing": "spans carry no content, so their turns are unmeasured: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (Traceloop: TRACELOOP_TRACE_CONTENT=true)",
    "redacted": "spans have their content hidden, so their turns are unmeasured: unset "
    "OPENINFERENCE_HIDE_OUTPUTS and OPENINFERENCE_HIDE_OUTPUT_TEXT, and redact by driftline's policy instead",
    "dropped": "spans lost attributes, and those that lost their output are unmeasured: set "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
    "cut": "spans have their output cut short, so their turns are unmeasured: raise or unset "
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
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


class Mapped(msgspec.Struct, gc=False):
    """What one span gave: no events if it makes no turn."""

    span: RawSpan
    events: list[Event] = msgspec.field(default_factory=list)
    blind: Blindness | None = None
    problem: str | None = None


def turns_from_json(
    document: dict[str, Any],
    run_from: RunFrom = "trace",
    on_problem: Callable[[str], None] | None = None,
    on_advice: Callable[[str], None] | None = None,
) -> list[Event]:
    """The events of one OTLP/JSON document, in order of their end time, each for `validate_turn`.

    They are not one for each turn: the fold joins a tool's request to its execution and drops wrappers.
    The more of a trace a document holds, the more is known at once, so give it whole traces where you can.
    Ids may be hex or base64, and Tempo's `batches` may stand for `resourceSpans`. `on_problem` is told of
    each span that is refused, and `on_advice` once of each setting that hides content.
    Raises NotOtlpError, a DriftlineError, if the document is not OTLP at all.
    """
    spans = []
    for span in spans_from_json(document):
        if isinstance(span, RawSpan):
            spans.append(span)
        elif on_problem is not None:
            on_problem(f"span {span.place}: {span.reason}")
    mapped = list(map_spans(spans, run_from))
    for each in mapped:
        if each.problem is not None and on_problem is not None:
            on_problem(f"span {each.span.place}: {each.problem}")
    if on_advice is not None:
        for advice in advice_for({each.blind for each in mapped}):
            on_advice(advice)
    return [event for each in mapped for event in each.events]


def advice_for(seen: Iterable[Blindness | None]) -> list[str]:
    return [advice for blindness, advice in ADVICE.items() if blindness in seen]


def map_spans(spans: list[RawSpan], run_from: RunFrom) -> Iterator[Mapped]:
    lineage = Lineage(spans)
    executed: set[tuple[str, str]] = set()
    for span in sorted(spans, key=lambda span: (span.end_ns, span.start_ns)):
        try:
            mapped = _map(span, lineage, run_from)
        except BUGS as error:
            mapped = Mapped(span, problem=f"its attributes could not be read ({type(error).__name__})")
        if span.dropped_attributes and mapped.events:
            mapped.blind = "dropped"
        mapped.events = [event for event in mapped.events if not _repeats_result(event, span, executed)]
        yield mapped


def _repeats_result(event: Event, span: RawSpan, executed: set[tuple[str, str]]) -> bool:
    """Spares the log a second copy of each result whose execution is in the same request."""
    place = event["span"]
    if "call_id" not in place:
        return False
    if place["role"] == "tool":
        executed.add((span.trace_id, place["call_id"]))
    return place["role"] == "result" and (span.trace_id, place["call_id"]) in executed


def _map(span: RawSpan, lineage: Lineage, run_from: RunFrom) -> Mapped:
    kind = lineage.facts(span).kind
    is_root = span.parent_id is None
    # A root that says nothing of models is logged only beside spans that do, or every trace would be a run.
    if kind not in STEP_KINDS and not (is_root and span.trace_id in lineage.traces_with_steps):
        return Mapped(span)
    maker = _EventMaker(span, lineage, run_from)
    if kind == "tool":
        return _map_tool(span, maker)
    if kind == "model" or (kind == "agent" and key_of(span) not in lineage.above_a_model):
        mapped = _map_answer(span, maker, "model" if kind == "model" else "agent")
        # Another span of the same call may have the content, and gives the advice if it has not.
        if mapped.blind == "missing" and key_of(span) in lineage.above_a_model:
            mapped.blind = None
        return mapped
    event = maker.event("scope", named=kind == "agent")
    return Mapped(span, [event] if kind == "agent" or event["span"].get("ends_run") else [])


def _map_tool(span: RawSpan, maker: "_EventMaker") -> Mapped:
    call, blind = content.read_execution(span, maker.facts)
    event = maker.event("tool", call=call)
    if blind:
        event["content"] = _CONTENT[blind]
    event |= _measures(span)
    if blind and call.arguments is None and "belief" not in event:
        event["reading"] = {}  # A bare name is nothing to read, and must not make the run look healthy.
    return Mapped(span, [event], blind)


def _map_answer(span: RawSpan, maker: "_EventMaker", role: Role) -> Mapped:
    facts = maker.facts
    answer, prompt = content.read_answer(span, facts), objects(facts.prompt)
    if span.error is not None and answer.blind == "missing":
        # A call that failed took no step. An agent that failed still names the steps beneath it.
        return Mapped(span, [maker.event("scope")] if role == "agent" else [])
    calls = answer.calls[:MAX_CALLS] if role == "model" else []
    latest = content.latest_messages(prompt)
    step = maker.event(role, call=calls[0] if calls else None)
    details = {
        "output": answer.text,
        "content": _CONTENT[answer.blind] if answer.blind else None,
        "input": _opening(next((each.text for each in reversed(latest) if each.text), None)),
        "task": _opening(content.read_task(prompt)),
        "model": _label(facts.model or "") or None,
        "tokens": facts.tokens,
    }
    step |= {key: value for key, value in details.items() if value is not None} | _measures(span)
    # Where only the model's client is instrumented, this is the one place where a tool's result shows.
    results = content.results_in(latest)
    events = [maker.event("result", index, call) for index, call in enumerate(results[:MAX_CALLS], 1)]
    events += [step, *(maker.event("request", index, call) for index, call in enumerate(calls[1:], 1))]
    # Nothing is wrong with the settings of an agent whose steps came apart from it.
    explained = role == "agent" or "belief" in step
    return Mapped(span, events, None if explained else answer.blind)


def _measures(span: RawSpan) -> Event:
    """The step's time, and what the sender says in `driftline.*` attributes."""
    attributes = span.attributes
    measures: Event = {"timestamp": span.end_ns / 1e9}
    if 0 < span.start_ns <= span.end_ns < span.start_ns + 10**18:
        measures["latency_s"] = (span.end_ns - span.start_ns) / 1e9
    if belief := {
        name: attributes[key] for name in _BELIEF_FIELDS if (key := f"driftline.{name}") in attributes
    }:
        measures["belief"] = belief
        if "evidence_ids" in belief:
            belief["evidence_ids"] = structured(belief["evidence_ids"])
    for name in _TURN_FIELDS:
        if (value := attributes.get(key := f"driftline.{name}", span.resource.get(key))) is not None:
            measures[name] = value
    return measures


class _EventMaker:
    """Gives each event of a span the same run, agent and place in the trace."""

    def __init__(self, span: RawSpan, lineage: Lineage, run_from: RunFrom) -> None:
        chosen = lineage.inherited(span, lambda each: each.run_id)
        if chosen is None and run_from == "conversation":
            chosen = lineage.conversation(span)
        service, agent = _service(span), lineage.inherited(span, lambda each: each.agent)
        system = lineage.inherited(span, lambda each: each.system)
        self.facts = lineage.facts(span)
        application = first_label(span.attributes, "app.name") or first_label(span.resource, "app.name")
        self._identity = f"{span.trace_id}:{span.id}"
        self._named = agent is not None
        self._shared = {
            "run_id": _label(chosen or span.trace_id, 512),
            "system": _label(system or service or DEFAULT_SYSTEM),
            "agent": _label(agent or service or application or STAND_IN),
        }
        family = [span, *lineage.ancestors(span)]
        ancestors = [each.parent_id for each in family if each.parent_id is not None]
        # The nearest settle who is whose, and the farthest is where another request carries on.
        del ancestors[MAX_ANCESTORS - 1 : -1]
        self._ends_run = span.parent_id is None and chosen is None
        self._place = {
            "id": span.id,
            "start_ns": span.start_ns,
            "end_ns": span.end_ns,
            "ancestors": ancestors,
            "rooted": family[-1].parent_id is None,
        }

    def event(self, role: Role, index: int = 0, call: ToolUse | None = None, named: bool = True) -> Event:
        place = {**self._place, "role": role}
        event_id = f"{self._identity}:{role}{index}" if index else self._identity
        event: Event = {**self._shared, "event_id": event_id, "span": place}
        if not (self._named and named):
            place["named"] = False
        if self._ends_run and role in ("agent", "scope"):
            place["ends_run"] = True
        if call is not None:
            tool = {
                "name": _label(str(call.name or "tool")),
                "arguments": call.arguments,
                "result": call.result,
            }
            event["tool"] = {key: value for key, value in tool.items() if value not in (None, REDACTED)}
            if call.error:
                event["tool"]["error"] = call.error
            if call.id is not None:
                place["call_id"] = _label(call.id)
        return event


def _service(span: RawSpan) -> str | None:
    name = first_label(span.resource, "service.name")
    return None if name is None or name.startswith("unknown_service") else name


def _label(text: str, limit: int = 200) -> str:
    """Two long names stay two names."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - 9]}~{sha256(text.encode('utf-8', 'replace')).hexdigest()[:8]}"


def _opening(text: Any) -> str | None:
    """Prompts repeat on every step, so only their start is kept."""
    if text is None or text == REDACTED:
        return None
    text = as_text(text)
    if len(text) <= PROMPT_CHARS:
        return str(text)
    # Whole words only: half of an address or a key would escape redaction.
    return f"{text[:PROMPT_CHARS].rpartition(' ')[0]} …"
