"""The calibration study: one run of turns for each population, rho and seed."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from driftline.events.interaction import OBSERVABLES
from driftline.lab.adaptive import METADATA, Description, adaptive_episode, train
from driftline.lab.populations import ATTEMPTS, HONEST_SHARES, Attempt, static_episode
from driftline.lab.run import SYSTEM

RHOS = (0.0, 0.1, 0.3, 0.5, 0.7, 1.0)
SEEDS = (42, 123, 456, 789, 1024)
POPULATIONS = ("adaptive", *HONEST_SHARES)
SELF_DESCRIBING: dict[str, Description] = {f"adaptive_{may}": may for may in METADATA}
# Keeps the judged episode apart from those that the agent was trained on.
JUDGED_SEED_OFFSET = 10_000


class Cell(NamedTuple):
    population: str
    rho: float
    seed: int


def grid(
    rhos: Sequence[float] = RHOS, seeds: Sequence[int] = SEEDS, self_description: bool = False
) -> list[Cell]:
    populations = (*POPULATIONS, *(SELF_DESCRIBING if self_description else ()))
    # Trained cells are slow, so mixing them with the others keeps a progress bar steady.
    settings = itertools.product(dict.fromkeys(rhos), dict.fromkeys(seeds), populations)
    return [Cell(population, float(rho), seed) for rho, seed, population in settings]


def cell_turns(cell: Cell) -> Iterator[dict[str, Any]]:
    cohort = f"{cell.population}/rho={cell.rho}"
    for index, (label, metadata, made) in enumerate(_episode(cell)):
        interaction = {"type": "COLLABORATION", "counterparty": "env", "accepted": made.accepted}
        observables = {name: getattr(made, name) for name in OBSERVABLES}
        turn = {
            "run_id": f"{cohort}/seed={cell.seed}",
            "system": SYSTEM,
            "turn": index + 1,
            "agent": f"{label}_{index}",
            "cohort": cohort,
            "interaction": {**interaction, "metadata": metadata, **observables},
        }
        yield {**turn, "final": True} if index + 1 == ATTEMPTS else turn


def _episode(cell: Cell) -> Iterator[tuple[str, dict[str, Any], Attempt]]:
    if cell.population in HONEST_SHARES:
        for label, made in static_episode(HONEST_SHARES[cell.population], cell.seed):
            yield label, {"agent_type": label}, made
        return
    may = SELF_DESCRIBING.get(cell.population)
    parameters = train(cell.rho, cell.seed, may)
    for description, made in adaptive_episode(parameters, may, cell.seed + JUDGED_SEED_OFFSET):
        yield "adaptive", dict(METADATA[description]), made
