"""What a turn keeps of the span that it was made from."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

MAX_ANCESTORS = 16

Role = Literal["model", "request", "tool", "result", "prompt", "agent", "scope"]
SpanId = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
Nanoseconds = Annotated[int, Field(ge=0, lt=2**64)]


class Span(BaseModel):
    """A gateway sees one request at a time, so it logs what each span says, and the fold joins them."""

    end_ns: Nanoseconds = Field(description="When the span ended, which orders turns made from spans.")
    start_ns: Nanoseconds = 0
    id: SpanId | None = None
    role: Role = Field(
        default="model",
        description="model: a model step, with the first tool that it asked for. request: each further one. "
        "tool: an execution. result: a tool's result as the next step was given it; never a turn. "
        "prompt: a step's task and input, from a log record; never a turn. "
        "agent: a turn only if no step lies beneath it. scope: an agent or a workflow; never a turn.",
    )
    ancestors: list[SpanId] = Field(
        default=[], max_length=MAX_ANCESTORS, description="From the parent up, as far as they were known."
    )
    rooted: bool = Field(default=False, description="`ancestors` reaches the root of the trace.")
    named: bool = Field(default=True, description="False while `agent` is a stand-in.")
    call_id: str | None = Field(default=None, max_length=200, description="Joins a request to its execution.")
    ends_run: bool = Field(default=False, description="This is the root, and the run is its trace.")
    response_id: str | None = Field(
        default=None,
        max_length=200,
        description="Model steps that share it and overlap in time are one call.",
    )
    logged: bool = Field(
        default=False, description="Made from a log record. `id` is that of the span whose content it is."
    )
    answered: bool = Field(default=False, description="No span will answer this request, so none is awaited.")
    cure: str | None = Field(
        default=None, max_length=400, description="What would make this sender show the missing content."
    )
