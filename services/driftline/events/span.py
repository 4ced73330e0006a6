"""What a turn keeps of the span that it was made from."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from pydantic import Field

from driftline.events.lenient import about

MAX_ANCESTORS = 16

Role = Literal["model", "request", "tool", "result", "prompt", "agent", "scope"]
# Python's `$` also matches before a final newline, which the length rules out.
SpanId = Annotated[str, Meta(pattern="^[0-9a-f]{16}$", max_length=16)]
# msgspec takes no bound beyond 63 bits. A number beyond 64 comes as text, which only pydantic reads.
Nanoseconds = Annotated[int, Meta(ge=0), Field(lt=2**64)]
_Id = Annotated[str, Meta(max_length=200)]

_ROLES = (
    "model: a model step, with the first tool that it asked for. request: each further one. "
    "tool: an execution. result: a tool's result as the next step was given it; never a turn. "
    "prompt: a step's task and input, from a log record; never a turn. "
    "agent: a turn only if no step lies beneath it. scope: an agent or a workflow; never a turn."
)


class Span(msgspec.Struct, gc=False):
    """A gateway sees one request at a time, so it logs what each span says, and the fold joins them."""

    end_ns: Annotated[Nanoseconds, about("When the span ended, which orders turns made from spans.")]
    start_ns: Nanoseconds = 0
    id: SpanId | None = None
    role: Annotated[Role, about(_ROLES)] = "model"
    ancestors: Annotated[
        list[SpanId], about("From the parent up, as far as they were known.", max_length=MAX_ANCESTORS)
    ] = []
    rooted: Annotated[bool, about("`ancestors` reaches the root of the trace.")] = False
    named: Annotated[bool, about("False while `agent` is a stand-in.")] = True
    call_id: Annotated[_Id | None, about("Joins a request to its execution.")] = None
    ends_run: Annotated[bool, about("This is the root, and the run is its trace.")] = False
    response_id: Annotated[
        _Id | None, about("Model steps that share it and overlap in time are one call.")
    ] = None
    logged: Annotated[
        bool, about("Made from a log record. `id` is that of the span whose content it is.")
    ] = False
    answered: Annotated[bool, about("No span will answer this request, so none is awaited.")] = False
    cure: Annotated[
        Annotated[str, Meta(max_length=400)] | None,
        about("What would make this sender show the missing content."),
    ] = None
