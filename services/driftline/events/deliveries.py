"""How far a receiver of notifications has got through the findings."""

from typing import Literal

import msgspec


class Delivery(msgspec.Struct, kw_only=True):
    """One receiver's place on one partition. Its key is the receiver's name."""

    version: Literal[1] = 1
    receiver: str
    offset: int
    """Every finding before it has been sent, or was not to be."""
    error: str | None = None
    """Why the latest try failed."""
    at: float = 0.0
