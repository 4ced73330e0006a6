"""Spans and log records to events for the log. The fold joins those of different requests."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from driftline.formats.faults import BUGS
from driftline.formats.spans.content import Blindness
from driftline.formats.spans.dialects import read_facts
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.from_json import spans_from_json
from driftline.formats.spans.layout import layout_of
from driftline.formats.spans.lineage import Heritage, Key, Lineage, key_of
from driftline.formats.spans.records import STAND_IN, Event, Records, Trace, cure_for, trace_with
from driftline.formats.spans.span import BadSpan, RawSpan, RunFrom

MAX_REMEMBERED = 50_000

_PROBLEMS: dict[Blindness, str] = {
    "missing": "spans carry no content, so their turns are unmeasured",
    "redacted": "spans have their content hidden, so their turns are unmeasured",
    "dropped": "spans lost attributes, and those that lost their output are unmeasured",
    "cut": "spans have their output cut short, so their turns are unmeasured",
}
_TIMES = attrgetter("span.end_ns", "span.start_ns")

_Value = TypeVar("_Value")
Tell = Callable[[str], None]


class Mapped(msgspec.Struct, gc=False):
    """What one span gave: no events if it makes no turn."""

    span: RawSpan
    facts: Facts
    events: list[Event] = msgspec.field(default_factory=list)
    blind: Blindness | None = None
    problem: str | None = None

    @property
    def advice(self) -> str | None:
        return self.blind and f"{_PROBLEMS[self.blind]}: {cure_for(self.blind, self.facts)}"


class Mapper:
    """Remembers the latest traces, since a span that comes alone may not say which run is its own."""

    def __init__(self, run_from: RunFrom = "trace") -> None:
        self._by_conversation = run_from == "conversation"
        self._traces = OrderedDict[str, Trace]()
        self._spread_teams = OrderedDict[str, bool]()
        self._services_with_content = OrderedDict[str, bool]()

    def map_json(self, document: Any, on_problem: Tell, on_advice: Tell) -> list[Event]:
        """The events of one OTLP/JSON document, in order of their end time. Raises NotOtlpError.

        `on_problem` is told of each span that is refused, and `on_advice` of each setting that hides content.
        """
        decoded = list(spans_from_json(document))
        mapped = self.map([span for span in decoded if isinstance(span, RawSpan)])
        refused = [span for span in decoded if isinstance(span, BadSpan)]
        refused += [
            BadSpan(one.span.place, one.problem, None, one.span.trace_id) for one in mapped if one.problem
        ]
        for span in refused:
            on_problem(f"span {span.place}: {span.reason}")
        for advice in dict.fromkeys(filter(None, (each.advice for each in mapped))):
            on_advice(advice)
        return [event for each in mapped for event in each.events] + self.losses(refused)

    def losses(self, refused: list[BadSpan]) -> list[Event]:
        """Tells the runs of refused spans that they are incomplete. Call it after `map`."""
        return [
            {
                "run_id": trace.run_id or span.trace_id,
                "system": trace.system or trace.service,
                "agent": STAND_IN,
                "event_id": f"{span.trace_id}:lost:{span.place}",
                "lost_turns": 1,
                "rejected": True,
            }
            for span in refused
            if (trace := self._traces.get(span.trace_id or "")) is not None
        ]

    def map(self, spans: list[RawSpan]) -> list[Mapped]:
        mapped = [_read(span) for span in _with_logs_joined(spans)]
        mapped.sort(key=_TIMES)
        kept = [each for each in mapped if each.problem is None]
        if twins := _twins(mapped):
            kept = [each for each in kept if key_of(each.span) not in twins]
        lineage = Lineage([(each.span, each.facts) for each in kept])
        for each in kept:
            # Beneath a span of the application's, a team keeps to that trace, which is the better run.
            if each.facts.team and each.span.parent_id is None:
                _remember(self._spread_teams, each.facts.team, True)
        executed: set[Key] = set()
        for each in kept:
            try:
                self._map(each, lineage)
            except BUGS as error:
                each.problem = _problem(error)
            if each.events:
                each.events = _without_repeated_results(each, executed)
        for each in kept:
            if each.facts.content_apart and (each.span.resource.service or "") in self._services_with_content:
                each.blind = None if each.blind in ("missing", "redacted") else each.blind
        return mapped

    def _map(self, mapped: Mapped, lineage: Lineage) -> None:
        span, kind = mapped.span, mapped.facts.kind
        # A root that says nothing of models is logged only if its trace does, or every trace would be a run.
        if kind in (None, "other") and not (span.parent_id is None and self._has_steps(span, lineage)):
            return
        heritage = lineage.heritage(span, mapped.facts)
        records = Records(span, mapped.facts, heritage, self._trace(span, heritage, lineage))
        wraps_a_model = key_of(span) in lineage.above_a_model
        if kind == "tool":
            mapped.events, mapped.blind = records.execution()
        elif kind == "model" or (kind == "agent" and not wraps_a_model):
            mapped.events, mapped.blind = records.step("model" if kind == "model" else "agent")
            if kind == "model" and (mapped.facts.output or mapped.facts.prompt) and not mapped.blind:
                _remember(self._services_with_content, span.resource.service or "", True)
            # Another span of the same call may have the content, and gives the advice if it has not.
            if mapped.blind == "missing" and wraps_a_model:
                mapped.blind = None
        elif "ending" in (scope := records.scope()) or kind == "agent" or span.parent_id is None:
            mapped.events = [scope]
        if span.dropped_attributes and mapped.events:
            mapped.blind = "dropped"

    def _has_steps(self, span: RawSpan, lineage: Lineage) -> bool:
        return span.trace_id in lineage.traces_with_steps or span.trace_id in self._traces

    def _trace(self, span: RawSpan, heritage: Heritage, lineage: Lineage) -> Trace:
        trace_id, run_id = span.trace_id, heritage.run_id
        known = self._traces.get(trace_id) or Trace()
        if run_id is None and self._by_conversation:
            run_id = heritage.conversation or lineage.conversations.get(trace_id)
        team = lineage.teams.get(trace_id)
        run_id = run_id or known.run_id or (team if team in self._spread_teams else None)
        trace = trace_with(run_id, heritage.system or known.system, span.resource.service)
        _remember(self._traces, trace_id, trace)
        return trace


def _remember(memory: OrderedDict[str, _Value], key: str, value: _Value) -> None:
    """Each call on `memory` is atomic, since small and large requests are mapped on different threads."""
    memory.pop(key := key[:200], None)
    memory[key] = value
    if len(memory) > MAX_REMEMBERED:
        memory.popitem(last=False)


def _read(span: RawSpan) -> Mapped:
    try:
        return Mapped(span, read_facts(span))
    except BUGS as error:
        return Mapped(span, Facts(layout_of(())), problem=_problem(error))


def _problem(error: BaseException) -> str:
    return f"its attributes could not be read ({type(error).__name__})"


def _with_logs_joined(spans: list[RawSpan]) -> list[RawSpan]:
    """Log records become events of their span, or of the first of them if the span is not here."""
    joined = [span for span in spans if not span.logged or not span.events]
    if len(joined) == len(spans):
        return joined
    owners = {key_of(span): span for span in joined}
    seen: set[tuple[Key, int, str]] = set()
    for record in sorted((span for span in spans if span.logged and span.events), key=lambda one: one.end_ns):
        if (identity := (key_of(record), record.end_ns, repr(record.events))) in seen:
            continue
        seen.add(identity)
        if (owner := owners.setdefault(key_of(record), record)) is record:
            joined.append(record)
            continue
        owner.events += record.events
        if owner.logged:
            owner.start_ns = owner.end_ns = record.end_ns
    return joined


def _twins(mapped: list[Mapped]) -> set[Key]:
    """With no span around both, a second instrumentor makes each model call a trace of its own too."""
    calls = [each for each in mapped if each.facts.kind == "model" and each.facts.response_id]
    nested: defaultdict[str | None, list[RawSpan]] = defaultdict(list)
    for each in calls:
        if each.span.parent_id is not None:
            nested[each.facts.response_id].append(each.span)
    twins = set()
    # From the latest, so that those which began too late for one call are of no use to the next either.
    for each in reversed(calls):
        if (span := each.span).parent_id is None:
            others = nested[each.facts.response_id]
            while others and others[-1].start_ns > span.end_ns:
                others.pop()
            if others and others[-1].end_ns >= span.start_ns and others[-1].trace_id != span.trace_id:
                twins.add(key_of(span))
    return twins


def _without_repeated_results(mapped: Mapped, executed: set[Key]) -> list[Event]:
    """Spares the log a second copy of each result whose execution is in the same request."""
    kept = []
    for event in mapped.events:
        if "call_id" in (place := event["span"]):
            call = mapped.span.trace_id, place["call_id"]
            if place["role"] == "tool" and "content" not in event:
                executed.add(call)
            elif place["role"] == "result" and call in executed:
                continue
        kept.append(event)
    return kept
