"""The small protocol that Kafka and the embedded log share."""

from collections.abc import AsyncGenerator, Sequence
from typing import Literal, Protocol

import msgspec

from driftline.errors import DriftlineError

Stream = Literal[
    "turns", "signals", "findings", "runs", "dead-letters", "policies", "state", "acts", "deliveries"
]

# Kafka's default limit is a little over 1 MiB, and a record needs room for its key and headers.
MAX_VALUE_BYTES = 1_000_000

NO_END = 2**62
"""An offset that no stream reaches."""

CONTROL = "control"
"""The mark of a control among the turns."""

RUN_STATE_KEY = b"run/"
"""With a run's id after it, the key of that run's state."""


class LogUnavailableError(DriftlineError):
    """The log could not be reached or written. A write that raised this may still have happened."""


class LogRefusedError(LogUnavailableError):
    """The broker answers, but a right or a setting is missing. Waiting will not help until someone acts."""


class Entry(msgspec.Struct, gc=False):
    """A record to be written. A turn's key is its run id in UTF-8."""

    key: bytes | None
    value: bytes | None
    mark: str | None = None
    """CONTROL, or `partition:offset` of the record that this is a forwarded copy of."""


class Record(msgspec.Struct, gc=False):
    partition: int
    offset: int
    time: float
    """When the log took it, in epoch seconds."""
    key: bytes | None
    value: bytes | None
    mark: str | None = None


Batches = AsyncGenerator[list[Record], None]


class Log(Protocol):
    """Every method may raise LogUnavailableError, and none waits for ever on a log that is down."""

    name: str
    """The broker's address or the directory, for messages."""
    partitions: int

    def partition_for(self, key: bytes) -> int: ...

    async def append(self, stream: Stream, entries: Sequence[Entry], partition: int | None = None) -> None:
        """Returns once all are durable, in order for each key. Without a partition, the key picks it."""

    async def bounds(self, stream: Stream, partition: int) -> tuple[int, int]:
        """The first offset that retention has left, and the offset after the last record."""

    async def offset_at(self, stream: Stream, partition: int, time: float) -> int:
        """The first offset at or after the time; the end if there is none."""

    def read(
        self, stream: Stream, partition: int, start: int = 0, end: int | None = None, key: bytes | None = None
    ) -> Batches:
        """Batches from `start` up to `end`, or to the present end. With a key, only its records."""

    def follow(self, stream: Stream) -> Batches:
        """All partitions from their start, without end. An empty batch says that it has caught up."""

    async def silent_retention_s(self) -> float | None:
        """The age at which a summary goes without a record that says so. None if it never does."""

    async def ping(self) -> None: ...

    async def close(self) -> None: ...
