"""Google's Agent Development Kit, whose older form keeps content under keys of its own."""

from typing import Any

from driftline.events.turn import REDACTED
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_label

_PREFIX = "gcp.vertex.agent."
_CURE = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, "
    "and do not set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS to false"
)


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    facts.at_limit |= facts.error == "LlmCallsLimitExceededError"
    if span.scope != "gcp.vertex.agent" and "gcp" not in facts.layout.namespaces:
        return
    facts.cure, facts.content_apart = _CURE, span.name != "call_llm"
    facts.fill(conversation=first_label(given, f"{_PREFIX}session_id"))
    if span.name == "call_llm":
        facts.fill(kind="model")
    if facts.kind == "tool":
        _read_tool(span, facts)
        return
    request, response = (as_object(given.get(f"{_PREFIX}llm_{side}")) for side in ("request", "response"))
    instructions = as_object(request.get("config")).get("system_instruction")
    facts.fill(prompt=request.get("contents"), output=response.get("content"), instructions=instructions)
    # In the older form a call is two spans. The outer one has the content, and lasts until its tools end.
    facts.response_id = first_label(given, f"{_PREFIX}event_id") or facts.response_id


def _read_tool(span: RawSpan, facts: Facts) -> None:
    if span.name == "execute_tool (merged)" or facts.tool == "(merged tools)":
        facts.kind = "other"
    arguments, result = (span.attributes.get(_PREFIX + key) for key in ("tool_call_args", "tool_response"))
    # Hidden content is written as an empty object.
    if result == "{}" and arguments == "{}":
        arguments = result = REDACTED
    facts.fill(arguments=arguments, result=result)
    facts.result = _unwrapped(facts.result)
    if facts.failed:
        facts.call_id = None  # A tool that raises gets an id that is not the model's.


def _unwrapped(result: Any) -> Any:
    """A result that is no object is put in one."""
    wrapper = as_object(result)
    return wrapper["result"] if wrapper.keys() == {"result"} and wrapper["result"] is not None else result
