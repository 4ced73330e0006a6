"""LangChain and LangGraph, under OpenInference or OpenLLMetry."""

from driftline.formats.spans.dialects.traceloop import PROPERTY
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_label

# The nodes of LangGraph's prebuilt agents, which name a step and not who takes it.
_STEP_NODES = ("model", "model_request", "agent", "tools", "call_model", "__start__")
_KEYS = ("lc_agent_name", "langgraph_node", "langgraph_checkpoint_ns")


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    metadata = as_object(given.get("metadata")) or {key: given.get(PROPERTY + key) for key in _KEYS}
    name, node, namespace = (first_label(metadata, key) for key in _KEYS)
    # "researcher:ID|model:ID" is a prebuilt agent that runs as the node `researcher`.
    nodes = [node, *(part.partition(":")[0] for part in reversed((namespace or "").split("|")))]
    facts.fill(
        agent=name or (node and next((each for each in nodes if each and each not in _STEP_NODES), None))
    )
    # A graph's root is a CHAIN, and its state tells it from a chain that calls no model.
    if facts.kind == "other" and span.parent_id is None and '"messages"' in str(given.get("output.value")):
        facts.kind = "workflow"
    # A serialised ToolMessage has ids that differ on every call, so only its content is compared.
    if facts.kind == "tool" and isinstance(facts.result, str | dict) and "tool_call_id" in facts.result:
        wrapper = as_object(facts.result)
        for key in ("output", "data", "kwargs"):
            wrapper = as_object(wrapper.get(key)) or wrapper
        if "tool_call_id" in wrapper and "content" in wrapper:
            facts.call_id = first_label(wrapper, "tool_call_id") or facts.call_id
            facts.result, facts.failed = wrapper["content"], wrapper.get("status") == "error"
