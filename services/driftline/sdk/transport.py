"""What the outbox needs of HTTP and of Kafka."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Receipt(NamedTuple):
    """The rest of the batch is durable."""

    rejected: int = 0
    reason: str = ""
    """Why the first of them was."""


class UnavailableError(Exception):
    """The batch may or may not have been written, and is worth sending again for as long as it takes."""

    def __init__(self, reason: str, retry_after_s: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class Transport(Protocol):
    """Made, used and closed on the sender's thread."""

    def send(self, events: Sequence[bytes]) -> Receipt:
        """Any error but UnavailableError may be the batch's own fault, so it is tried only a few times."""

    def close(self) -> None: ...
