"""A labelled run, and a family of generated ones."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

Event = dict[str, Any]


@dataclass
class Case:
    turns: list[Event]
    should_page: bool | None
    """None where the label does not say."""
    onset: int | None = None
    """The turn from which a page is due."""
    cycle: int = 1
    """The turns in one cycle, which is the unit of delay."""
    family: str = ""


Family = Callable[[Random], Case]


def generate(families: Mapping[str, Family], seed: int, runs: int) -> Iterator[Case]:
    """`runs` of each family. A run depends only on its family, the seed and its place."""
    for name, family in families.items():
        for index in range(runs):
            case = family(Random(f"{name}/{seed}/{index}"))
            case.family = name
            for number, turn in enumerate(case.turns, 1):
                turn.update(run_id=f"{name}-{index}", turn=number)
            yield case
