"""LangChain and LangGraph, under OpenInference or OpenLLMetry."""

from typing import Any

from driftline.events.turn import REDACTED
from driftline.formats.spans.dialects.traceloop import PROPERTY
from driftline.formats.spans.facts import Facts, holds_hidden
from driftline.formats.spans.span import RawSpan
from driftline.formats.spans.usage import UsageKeys
from driftline.formats.values import as_object, first_label, objects

# The nodes of LangGraph's prebuilt agents, which name a step and not who takes it.
_STEP_NODES = ("model", "model_request", "agent", "tools", "call_model", "__start__")
_KEYS = ("lc_agent_name", "langgraph_node", "langgraph_checkpoint_ns", "ls_integration", "lc_tool_call_id")
_PROPERTIES = [PROPERTY + key for key in _KEYS]
_NAMESPACES = ("metadata", "traceloop", "output")
_USAGE = UsageKeys(("input_tokens",), ("output_tokens",), (), ("cache_read",), ("cache_creation",))
_CONTROL_FLOW = ("ParentCommand", "GraphInterrupt", "NodeInterrupt", "GraphBubbleUp", "GraphDrained")
_LIMITS = ("GraphRecursionError", "ModelCallLimitExceededError", "ToolCallLimitExceededError")


def read(span: RawSpan, facts: Facts) -> None:
    if facts.error in _LIMITS:
        facts.at_limit = True
    elif facts.error in _CONTROL_FLOW:
        facts.excuse()
    if facts.layout.namespaces.isdisjoint(_NAMESPACES):
        return
    given = span.attributes
    name = node = namespace = integration = call_id = None
    if metadata := as_object(given.get("metadata")):
        name, node, namespace, integration, call_id = [first_label(metadata, key) for key in _KEYS]
    elif "traceloop" in facts.layout.namespaces:
        name, node, namespace, integration, call_id = [first_label(given, key) for key in _PROPERTIES]
    facts.agent = facts.agent or name or (node and _own_node(node, namespace or ""))
    if facts.kind == "other" and node is None:
        # A whole graph is a CHAIN. Older releases show it only by the state that it returns.
        has_state = span.parent_id is None and '"messages"' in str(given.get("output.value"))
        if has_state or integration in ("langgraph", "langchain_create_agent"):
            facts.kind = "workflow"
    if facts.kind == "tool":
        facts.fill(call_id=call_id)
        _unwrap_tool(facts)
        # OpenInference shows a tool that was interrupted as one that returned nothing.
        shown = node and given.get("input.value") not in (None, REDACTED) and not span.dropped_attributes
        if shown and facts.result is None and not facts.failed:
            facts.excuse()
    elif facts.kind != "other" and str(given.get("output.value")).startswith('{"generations"'):
        _read_generation(facts.reply or as_object(given["output.value"]), facts)


def _own_node(node: str, namespace: str) -> str | None:
    """`researcher:ID|model:ID` is a prebuilt agent that runs as the node `researcher`."""
    for each in (node, *[part.partition(":")[0] for part in reversed(namespace.split("|"))]):
        if each and each not in _STEP_NODES:
            return each
    return None


def _unwrap_tool(facts: Facts) -> None:
    """The wrappers hold ids that differ on every call, so only what is inside is compared."""
    if (given := as_object(facts.arguments)).keys() >= {"input_str", "metadata"}:
        facts.arguments = given.get("inputs") or given["input_str"]
    wrapper = as_object(facts.result)
    if wrapper.keys() == {"output", "kwargs"}:
        facts.result = wrapper["output"]
    for key in ("output", "data", "kwargs"):
        wrapper = as_object(wrapper.get(key)) or wrapper
    if "tool_call_id" in wrapper and "content" in wrapper:
        facts.call_id = first_label(wrapper, "tool_call_id") or facts.call_id
        facts.result = wrapper["content"]
        facts.failed |= wrapper.get("status") == "error"


def _read_generation(response: dict[str, Any], facts: Facts) -> None:
    """LangChain's own record of the reply, which also stands in for what the limit on attributes took."""
    generations = response.get("generations")
    for generation in objects(generations[0] if isinstance(generations, list) and generations else None)[:1]:
        message = as_object(as_object(generation.get("message")).get("kwargs"))
        counts = as_object(message.get("usage_metadata"))
        counts |= as_object(counts.get("input_token_details"))
        text = generation.get("text")
        facts.fill(
            response_id=first_label(as_object(message.get("response_metadata")), "id"),
            tokens=_USAGE.read(counts),
        )
        if (message.get("tool_calls") or (text and not facts.output)) and not holds_hidden(facts.output):
            facts.output = [{"content": text or None, "tool_calls": message.get("tool_calls")}]
