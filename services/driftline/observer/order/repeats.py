"""Tells a turn that is sent again from one that only shares its number or id."""

import re

import msgspec
import orjson

from driftline.events.hashing import hash_bytes, hash_text
from driftline.events.parsing import DELIVERY_ID, ENVELOPE, Arrival

MAX_BLOCKS = 2048

_CLOCKS = ("timestamp", "latency_s")
_FRACTION = re.compile(r"\.\d*[1-9]")


def identity(arrival: Arrival) -> int | None:
    """None if nothing would tell a resend from an agent that did the same again."""
    turn = arrival.turn
    event_id = turn.event_id
    if event_id is None and turn.turn is not None and not arrival.enveloped:
        return hash_bytes(arrival.body)
    delivered = event_id is not None and event_id.startswith(DELIVERY_ID)
    if turn.turn is None:
        # A span's record differs with the spans that shared its request.
        if event_id is not None and (delivered or turn.span is not None):
            return hash_text(event_id)
        if event_id is None and not (turn.timestamp and _FRACTION.search(str(turn.timestamp))):
            return None
    data = orjson.loads(arrival.body)
    for key in (*ENVELOPE, *(("event_id",) if delivered else _CLOCKS if event_id else ())):
        data.pop(key, None)
    return hash_bytes(orjson.dumps(data))


class Blocks(msgspec.Struct, omit_defaults=True, gc=False):
    """All of a run's identities in bounded space: for each block of turns, its first and a digest of all.

    That is enough to know a run that is sent again, long after its single turns are forgotten.
    """

    digests: dict[int, int] = msgspec.field(default_factory=dict)
    length: int = 16
    count: int = 0
    """Turns in the last block."""
    resent: int = 0
    """The first turn of a block that seems to be arriving again."""
    suspects: list[tuple[int, bytes]] = msgspec.field(default_factory=list)
    """The identities and bodies of those that have followed it."""
    size: int = 0

    def add(self, item: int) -> None:
        if self.digests and self.count < self.length:
            self.digests[next(reversed(self.digests))] ^= item
            self.count += 1
            return
        if len(self.digests) >= MAX_BLOCKS:
            blocks = list(self.digests.items())
            pairs = zip(blocks[::2], blocks[1::2], strict=True)
            self.digests = {first: digest ^ following for (first, digest), (_, following) in pairs}
            self.length *= 2
        self.digests[item], self.count = item, 1

    def hold(self, item: int, body: bytes) -> None:
        self.suspects.append((item, body))
        self.size += len(body)

    @property
    def is_whole(self) -> bool:
        return len(self.suspects) + 1 >= self.length

    def settle(self) -> tuple[int, list[tuple[int, bytes]]]:
        """How many suspects were duplicates, and the others: a block that differs or broke off is new."""
        suspects, digest = self.suspects, self.resent
        for item, _ in suspects:
            digest ^= item
        same = digest == self.digests.get(self.resent)
        self.resent, self.suspects, self.size = 0, [], 0
        return (len(suspects), []) if same else (0, suspects)
