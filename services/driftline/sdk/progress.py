"""What a watch keeps of its run, and its saved form."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from driftline.errors import DriftlineError
from driftline.observer.fold import FOLD_VERSION
from driftline.observer.state import RunState
from driftline.sdk.events import (
    Ending,
)
from driftline.sdk.fields import Tags


class Progress(msgspec.Struct, kw_only=True):
    """All of a run that must outlive its process, as plain JSON for any checkpointer."""

    version: Literal[1] = 1
    fold_version: int = FOLD_VERSION
    run_id: str
    shared: bool
    """Others may publish under this id too, so its turns go unnumbered."""
    unsent_task: str | None
    tags: Tags = {}
    turns: int = 0
    errors: int = 0
    rewinds: int = 0
    waived: list[str] = []
    halt: tuple[str, tuple[str, ...]] | None = None
    """Its reason and causes."""
    ended: bool = False
    ending: Ending | None = None
    """How the latest part of the run failed. Another turn clears it."""
    fold: bytes = b""
    checkpoint: bytes | None = None
    checkpoint_turn: int = 0
    next_parent: int | None = None
    """After a rewind, the turn that the next one branches from."""

    def saved_with(self, state: RunState) -> dict[str, Any]:
        whole = msgspec.structs.replace(self, fold=msgspec.msgpack.encode(state))
        saved: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(whole))
        return saved


def read_saved(saved: Mapping[str, Any]) -> tuple[Progress, RunState | None]:
    """The state is None if it cannot be decoded. Raises DriftlineError."""
    try:
        progress = msgspec.convert(saved, Progress)
    except msgspec.ValidationError as error:
        raise DriftlineError(f"not a run saved by this release of driftline: {error}") from None
    return msgspec.structs.replace(progress, fold=b"", fold_version=FOLD_VERSION), decode_state(progress.fold)


def decode_state(encoded: bytes | None) -> RunState | None:
    try:
        return msgspec.msgpack.decode(encoded, type=RunState) if encoded else None
    except msgspec.DecodeError:
        return None
