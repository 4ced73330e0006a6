"""What the outbox and `driftline send` need of HTTP and of Kafka."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol


class Receipt(NamedTuple):
    """The rest of the batch is durable."""

    rejections: Mapping[int, str] = {}
    """Why each rejected event was, by its index in the batch."""
    refused: bool = False
    """The request was turned away whatever it held, as for a wrong token."""
    unread: Collection[int] = ()
    """Of the rejected, those that the server could not read, so that it does not know whose they were."""
    warnings: Sequence[str] = ()

    @classmethod
    def refusal(cls, count: int, reason: str) -> "Receipt":
        return cls(dict.fromkeys(range(count), reason), refused=True)

    @property
    def reason(self) -> str:
        return next(iter(self.rejections.values()), "")


class UnavailableError(Exception):
    """The batch may or may not have been written, and is worth sending again for as long as it takes."""

    def __init__(self, reason: str, retry_after_s: float = 0.0, *, connected: bool = True) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s
        self.connected = connected


class Transport(Protocol):
    """Made, used and closed on the sender's thread."""

    def send(self, events: Sequence[bytes]) -> Receipt:
        """Any error but UnavailableError may be the batch's own fault, so it is tried only a few times."""

    def close(self) -> None: ...
