"""Strands Agents, whose content is in span events, as Bedrock's blocks in JSON text."""

from driftline.formats.messages import bedrock_result
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.history import History, RawMessage, as_history
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import objects, structured

_CURE = (
    "remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN, and redact by driftline's policy"
)


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    if (given.get("gen_ai.system") or given.get("gen_ai.provider.name")) != "strands-agents":
        return
    facts.cure = _CURE
    events = dict(span.events)
    choice = events.get("gen_ai.choice", {})
    if facts.kind == "tool":
        facts.fill(
            arguments=events.get("gen_ai.tool.message", {}).get("content"), result=choice.get("message")
        )
        facts.result = bedrock_result(facts.result)
        facts.failed |= given.get("gen_ai.tool.status") == "error"
    elif facts.kind in ("model", "agent"):
        if isinstance(facts.prompt, (list, History)):
            facts.prompt = as_history(facts.prompt).amended(_with_blocks)
        reasons = (each.get("finish_reason") for each in (choice, *objects(facts.output)))
        facts.at_limit |= any(str(reason).startswith("limit_") for reason in reasons)
    elif given.get("gen_ai.operation.name") in ("invoke_swarm", "invoke_graph"):
        facts.kind, facts.agent = "workflow", None


def _with_blocks(message: RawMessage) -> RawMessage:
    return message | {"content": structured(message.get("content"))}
