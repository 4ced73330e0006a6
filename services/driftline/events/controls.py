"""What the fold cannot derive. Each is written to the log first, so a replay meets it at the same place."""

from typing import Annotated, Any, Literal

import msgspec

from driftline.events.prices import Rates

BATCH_WINDOWS = 3
"""Reorder windows that are enough for an exporter's next batch, 5 s on."""
RETRY_WINDOWS = 30
"""Enough for a batch that had to be sent again."""
WAITS = (1, BATCH_WINDOWS, RETRY_WINDOWS)
FOR_EVER = 2**31
"""Nothing more is expected."""

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Name = Annotated[str, msgspec.Meta(max_length=200)]


class _Control(msgspec.Struct, kw_only=True, tag_field="control", tag=str.lower):
    run_id: str
    version: Literal[1] = 1


class Release(_Control):
    """The run's first `arrivals` records have waited for so many reorder windows."""

    arrivals: _Number
    windows: _Number = 1


class Overdue(_Control):
    """The calls that were open after the run's first `arrivals` records have had `hang.after_s`."""

    arrivals: _Number


class Rest(_Control):
    """The run has ended or gone idle, so its findings resolve. Void if more has arrived since."""

    arrivals: _Number


class Expire(_Control):
    """The run's state is dropped. Void if more has arrived since."""

    arrivals: _Number


class Embedding(_Control):
    """A turn's semantic drift, as a model measured it."""

    turn: _Number
    agent: _Name
    semantic_drift: Annotated[float, msgspec.Meta(ge=0, le=2)]


class Judgement(_Control):
    """A model judge's score for a turn; null if its answer failed or could not be read."""

    turn: _Number
    scores: Annotated[
        dict[_Name, Annotated[float, msgspec.Meta(ge=0, le=1)] | None], msgspec.Meta(max_length=8)
    ]
    """By judge."""
    ground_truth: Annotated[float, msgspec.Meta(ge=-1, le=1)] | None = None


Control = Release | Overdue | Rest | Expire | Embedding | Judgement


class PolicyChange(msgspec.Struct, kw_only=True):
    """The policy and fold under which a partition's records are folded from `offset` on."""

    version: Literal[1] = 1
    partition: int
    offset: int
    fold_version: int
    policy: dict[str, Any]
    prices: dict[str, Rates | None] = {}
    """By model, those looked up since the last record. They hold until another gives that model's."""
