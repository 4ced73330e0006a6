"""What the fold cannot derive. Each is written to the log first, so a replay meets it at the same place."""

from typing import Annotated, Any, Literal

import msgspec

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Name = Annotated[str, msgspec.Meta(max_length=200)]


class _Control(msgspec.Struct, kw_only=True, tag_field="control", tag=str.lower):
    run_id: str
    version: Literal[1] = 1


class Release(_Control):
    """The reorder window has passed for the run's first `arrivals` records."""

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


Control = Release | Rest | Expire | Embedding | Judgement


class PolicyChange(msgspec.Struct, kw_only=True):
    """The policy and fold under which a partition's records are folded from `offset` on."""

    version: Literal[1] = 1
    partition: int
    offset: int
    fold_version: int
    policy: dict[str, Any]
