"""What a span is and whose it is, under the GenAI conventions, OpenInference and Traceloop."""

from typing import Literal

from driftline.formats.spans.span import RawSpan, as_object, first_count, first_label

Kind = Literal["model", "tool", "agent", "workflow"]

_OPERATIONS: dict[str, Kind] = {
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
}
_OPENINFERENCE: dict[str, Kind] = {"llm": "model", "tool": "tool", "agent": "agent"}
_TRACELOOP: dict[str, Kind] = {"tool": "tool", "agent": "agent", "workflow": "workflow"}
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_TOTAL_TOKENS = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total")
_OUTPUT_KEYS = (
    "gen_ai.output.messages",
    "gen_ai.completion",
    "gen_ai.completion.0.content",
    "gen_ai.completion.0.role",
)
_PROMPT_PREFIXES = ("llm.input_messages.", "gen_ai.prompt.")
# The nodes of LangGraph's prebuilt agents, which name a step and not who takes it.
_STEP_NODES = ("model", "model_request", "agent", "tools", "call_model", "__start__")


def kind_of(span: RawSpan) -> Kind | None:
    """None for a span that makes no turn: HTTP, retrieval, embeddings, a plain chain."""
    attributes = span.attributes
    operation = first_label(attributes, "gen_ai.operation.name")
    if operation in _OPERATIONS:
        return _OPERATIONS[operation]
    if kind := first_label(attributes, "openinference.span.kind"):
        # A LangGraph app's root is a CHAIN, and its state tells it from a chain that calls no model.
        is_graph = span.parent_id is None and '"messages"' in str(attributes.get("output.value"))
        return _OPENINFERENCE.get(kind.lower(), "workflow" if is_graph else None)
    if kind := first_label(attributes, "traceloop.span.kind"):
        return _TRACELOOP.get(kind.lower())
    if kind := first_label(attributes, "llm.request.type"):
        return "model" if kind in ("chat", "completion") else None
    if operation is not None:
        return None
    # At the attribute limit the kind itself may be among those lost.
    if span.dropped_attributes and any(key.startswith(_PROMPT_PREFIXES) for key in attributes):
        return "model"
    if "gen_ai.tool.name" in attributes:
        return "tool"
    # The conventions had no operation name at first.
    if any(key in attributes for key in _OUTPUT_KEYS) or (
        "gen_ai.request.model" in attributes and first_count(attributes, *_OUTPUT_TOKENS)
    ):
        return "model"
    return None


def own_agent(span: RawSpan, kind: Kind | None) -> str | None:
    """The agent's name, if the span itself has it."""
    attributes = span.attributes
    if name := first_label(attributes, "driftline.agent", "gen_ai.agent.name", "agent.name"):
        return name
    if name := first_label(attributes, "graph.node.name", "graph.node.id"):
        return name
    if name := _langgraph_agent(span):
        return name
    if kind != "agent":
        return None
    # "invoke_agent NAME" in the GenAI conventions, "NAME.agent" in Traceloop.
    titled = span.name.removeprefix("invoke_agent").removesuffix(".agent").strip()
    return (
        first_label(attributes, "traceloop.entity.name")
        or titled
        or first_label(attributes, "gen_ai.agent.id")
    )


def _langgraph_agent(span: RawSpan) -> str | None:
    keys = ("lc_agent_name", "langgraph_node", "langgraph_checkpoint_ns")
    metadata = as_object(span.attributes.get("metadata")) or {
        key: span.attributes.get(f"traceloop.association.properties.{key}") for key in keys
    }
    name, node, namespace = (first_label(metadata, key) for key in keys)
    if name or node not in _STEP_NODES:
        return name or node
    # "researcher:ID|model:ID" is a prebuilt agent that runs as the node `researcher`.
    outer = [part.partition(":")[0] for part in (namespace or "").split("|")]
    return next((each for each in reversed(outer) if each and each not in _STEP_NODES), None)


def conversation_of(span: RawSpan) -> str | None:
    traceloop = "traceloop.association.properties."
    keys = ("gen_ai.conversation.id", "session.id", f"{traceloop}session_id", f"{traceloop}thread_id")
    return first_label(span.attributes, *keys)


def setting_of(span: RawSpan, name: str) -> str | None:
    """An attribute of ours, from the span or else from its resource."""
    return first_label(span.attributes, f"driftline.{name}") or first_label(
        span.resource, f"driftline.{name}"
    )


def service_of(span: RawSpan) -> str | None:
    name = first_label(span.resource, "service.name")
    return None if name is None or name.startswith("unknown_service") else name


def application_of(span: RawSpan) -> str | None:
    """Where an application that names no service may have named itself."""
    return first_label(span.attributes, "app.name") or first_label(span.resource, "app.name")


def model_of(span: RawSpan) -> str | None:
    return first_label(span.attributes, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")


def tokens_of(span: RawSpan) -> int | None:
    counts = [first_count(span.attributes, *keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS)]
    if counts == [None, None]:
        return first_count(span.attributes, *_TOTAL_TOKENS)
    return sum(count or 0 for count in counts)
