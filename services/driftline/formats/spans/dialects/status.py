"""How OpenTelemetry itself says that a span failed."""

import re

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import first_label

_TYPE_NAME = re.compile(r"\w{1,80}", re.ASCII)
_LEADING_TYPE = re.compile(r"([A-Z]\w{0,70}(?:Error|Exception|Exceeded|Interrupt|Command))[:(]", re.ASCII)


def read(span: RawSpan, facts: Facts) -> None:
    if span.error is None and "error.type" not in span.attributes:
        return
    facts.failed = True
    raised = [first_label(body, "exception.type") for name, body in span.events if name == "exception"]
    leading = _LEADING_TYPE.match(span.error or "")
    names = (first_label(span.attributes, "error.type"), *reversed(raised), leading and leading[1])
    # Only a type's name is kept, because a message may quote anything.
    short = (name.rpartition(".")[2] for name in names if name)
    facts.error = next((name for name in short if _TYPE_NAME.fullmatch(name) and name != "_OTHER"), None)
