"""Turns a record that cannot be used into a dead letter that always fits the log."""

import base64

from driftline.events.outputs import DeadLetter
from driftline.events.parsing import Refusal
from driftline.log.base import Record

MAX_KEPT_BYTES = 500_000
# As JSON, a control character takes six bytes.
_MAX_TEXT_BYTES = 16_000


def dead_letter(record: Record, reason: Refusal, detail: str) -> DeadLetter:
    value = record.value or b""
    return DeadLetter(
        id=f"{record.partition}:{record.offset}",
        reason=reason,
        detail=detail[:2000].encode("utf-8", "replace").decode(),
        partition=record.partition,
        offset=record.offset,
        key=None if record.key is None else record.key[:2048].decode("utf-8", "replace"),
        length=len(value),
        clipped=len(value) > MAX_KEPT_BYTES,
        value=value[:_MAX_TEXT_BYTES].decode("utf-8", "replace"),
        value_base64=base64.b64encode(value[:MAX_KEPT_BYTES]).decode(),
    )
