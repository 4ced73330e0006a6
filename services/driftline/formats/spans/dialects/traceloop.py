"""What Traceloop's OpenLLMetry adds to the GenAI conventions."""

from driftline.formats.spans.dialects.openinference import ENVELOPE_KEYS
from driftline.formats.spans.facts import Facts, Kind
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_count, first_label

PROPERTY = "traceloop.association.properties."

_KINDS: dict[str, Kind] = {"tool": "tool", "agent": "agent", "workflow": "workflow"}
_KINDS |= {"chat": "model", "completion": "model"}
_CONVERSATION_KEYS = (f"{PROPERTY}session_id", f"{PROPERTY}thread_id")
_MARKS = ("traceloop.span.kind", "traceloop.workflow.name", "llm.request.type")


def read(span: RawSpan, facts: Facts) -> None:
    if facts.layout.namespaces.isdisjoint(("traceloop", "llm")):
        return
    given = span.attributes
    facts.conversation = facts.conversation or first_label(given, *_CONVERSATION_KEYS)
    if given.keys().isdisjoint(_MARKS):
        return
    if facts.kind in (None, "other") and (
        kind := first_label(given, "traceloop.span.kind", "llm.request.type")
    ):
        facts.kind = _KINDS.get(kind.lower(), "other")
    name, output = first_label(given, "traceloop.entity.name"), given.get("traceloop.entity.output")
    facts.fill(tool=name, arguments=given.get("traceloop.entity.input"), result=output)
    facts.fill(tokens=first_count(given, "llm.usage.total_tokens"), cure="set TRACELOOP_TRACE_CONTENT=true")
    if facts.kind in ("agent", "model") and not as_object(output).keys() & ENVELOPE_KEYS:
        facts.fill(text=output, agent=name if facts.kind == "agent" else None)
