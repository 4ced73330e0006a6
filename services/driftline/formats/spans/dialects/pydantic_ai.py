"""Pydantic AI."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import first_label


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    if facts.error == "UsageLimitExceeded":
        facts.at_limit = True
    elif facts.error in ("ApprovalRequired", "CallDeferred", "RunCancelled"):
        facts.excuse()
    if not facts.layout.namespaces.isdisjoint(("pydantic_ai", "tool_arguments", "tool_response")):
        # A delegate has a conversation of its own.
        facts.conversation = first_label(given, "pydantic_ai.root_conversation_id") or facts.conversation
        facts.fill(arguments=given.get("tool_arguments"), result=given.get("tool_response"))
    if span.scope == "pydantic-ai":
        facts.fill(cost_usd=given.get("operation.cost"))
        facts.cure = "set include_content=True in Pydantic AI's InstrumentationSettings"
