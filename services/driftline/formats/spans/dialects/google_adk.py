"""Google's Agent Development Kit, whose older form keeps content under keys of its own."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object


def read(span: RawSpan, facts: Facts) -> None:
    facts.fill(
        prompt=as_object(span.attributes.get("gcp.vertex.agent.llm_request")).get("contents"),
        output=as_object(span.attributes.get("gcp.vertex.agent.llm_response")).get("content"),
        arguments=span.attributes.get("gcp.vertex.agent.tool_call_args"),
        result=span.attributes.get("gcp.vertex.agent.tool_response"),
    )
