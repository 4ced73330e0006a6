"""What a span says, in terms that no dialect owns."""

from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED
from driftline.formats.spans.layout import Layout
from driftline.formats.spans.usage import Tokens
from driftline.formats.values import structured

Kind = Literal["model", "tool", "agent", "workflow", "other"]
STEP_KINDS = ("model", "tool", "agent", "workflow")

_PLACEHOLDERS = {REDACTED, "[REDACTED]", "[redacted]", "<redacted>", "<elided>", "<not specified>"}


class Facts(msgspec.Struct, gc=False):
    layout: Layout
    kind: Kind | None = None
    """`other` makes no turn, as for retrieval or a plain chain. None while no dialect has said."""
    run_id: str | None = None
    team: str | None = None
    """The run, for a framework that spreads one over several traces."""
    conversation: str | None = None
    system: str | None = None
    agent: str | None = None
    tags: dict[str, str] = msgspec.field(default_factory=dict)

    model: str | None = None
    response_id: str | None = None
    tokens: Tokens | None = None
    cost_usd: Any = None
    instructions: Any = None
    prompt: Any = None
    output: Any = None
    """Messages, as a list, a History or JSON text. They are parsed only if the span makes a turn."""
    reply: dict[str, Any] | None = None
    """The whole response, where one dialect has parsed it and another may need it."""
    text: Any = None
    """An output that is the answer itself."""
    json_values: tuple[str, ...] = ()
    """The attributes that the sender declares to be JSON."""

    tool: str | None = None
    call_id: str | None = None
    arguments: Any = None
    result: Any = None
    only_answers: bool = False
    """It ends a call that the model asked for, and is no call of its own."""

    failed: bool = False
    error: str | None = None
    """The name of the error's type."""
    at_limit: bool = False
    """The framework stopped the agent at its limit of steps."""

    cure: str | None = None
    """What makes this sender show content."""
    content_apart: bool = False
    """It is usual for this span's content to come in another span or in log records."""

    def fill(self, **found: Any) -> None:
        """Sets those that are still unknown."""
        for name, value in found.items():
            if value is not None and getattr(self, name) is None:
                setattr(self, name, value)

    def is_cut(self, text: str) -> bool:
        """SDKs cut long values without a mark. A JSON attribute that breaks off betrays the length."""
        return any(len(each) == len(text) and is_cut_json(each) for each in self.json_values)

    def excuse(self) -> None:
        """Its error is a way to hand over, pause or stop. A tool that was left so has not run."""
        self.failed = False
        if self.kind in ("tool", "model") and not self.output:
            self.kind = "other"


def is_hidden(value: Any) -> bool:
    return isinstance(value, str) and value in _PLACEHOLDERS


def holds_hidden(messages: Any) -> bool:
    return REDACTED in str(messages)


def is_cut_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("{", "[")) and isinstance(structured(value), str)
