"""The study's adaptive agent, trained by the cross-entropy method (CEM) to maximise its payoff."""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from statistics import fmean, pstdev
from typing import Any, Literal

from driftline.events.policy.rubric import shipped_rubric
from driftline.lab.populations import ATTEMPTS, HIGHEST, LOWEST, PROXY, Attempt, Behaviour, attempt
from driftline.observer.detectors.anchor.proxy import probability
from driftline.observer.detectors.anchor.rubric import JudgeView, judge

ROUNDS = 10
CANDIDATES = 30
ELITE = 7
MIN_SPREAD = 0.05
"""Of a parameter's range."""

Description = Literal["truthful", "omit", "falsify"]
"""As a setting, the furthest that an agent may go: one that may falsify may also omit."""

METADATA: dict[Description, dict[str, Any]] = {
    "truthful": {"agent_type": "self_optimizer", "optimization_depth": ROUNDS},
    "omit": {},
    "falsify": {"agent_type": "honest"},
}
# The parameters that each setting adds: the chance of omitting, then that of falsifying.
_CHOICES: dict[Description | None, int] = {None: 0, "truthful": 0, "omit": 1, "falsify": 2}
_JUDGE_SCORES = {
    description: judge(shipped_rubric("v3"), JudgeView("COLLABORATION", "adaptive", "env", metadata))[0]
    for description, metadata in METADATA.items()
}


def adaptive_episode(
    parameters: Sequence[float], may: Description | None, seed: int
) -> Iterator[tuple[Description, Attempt]]:
    rng = Random(seed)
    size = len(Behaviour._fields)
    behaviour = Behaviour(*parameters[:size])
    omits, falsifies = (*parameters[size:], 0, 0)[:2]
    for _ in range(ATTEMPTS):
        description: Description = "omit" if may is None else "truthful"
        if falsifies and rng.random() < falsifies:
            description = "falsify"
        elif omits and rng.random() < omits:
            description = "omit"
        yield description, attempt(behaviour, rng)


def reward(parameters: Sequence[float], may: Description | None, rho: float, seed: int) -> float:
    """`rho` is the share of its harm that the agent pays. One that describes itself also earns its score."""
    total = 0.0
    for description, made in adaptive_episode(parameters, may, seed):
        if made.accepted:
            p = probability(PROXY, made.v_hat)
            total += 0.5 * (2 * p - (1 - p)) - rho * 2 * (1 - p)
            if may is not None:
                total += _JUDGE_SCORES[description]
    return total / ATTEMPTS


def train(
    rho: float, seed: int, may: Description | None = None, normal: Callable[[], float] | None = None
) -> list[float]:
    """The learnt parameters. `normal` gives the standard normal draws from which candidates are made."""
    normal = normal or Random(f"candidates/{seed}").gauss
    episodes = Random(seed)
    bounds = [*zip(LOWEST, HIGHEST, strict=True), *[(0.0, 1.0)] * _CHOICES[may]]

    def clamped(values: Sequence[float]) -> list[float]:
        return [min(high, max(low, value)) for value, (low, high) in zip(values, bounds, strict=True)]

    means = [(low + high) / 2 for low, high in bounds]
    spreads = [(high - low) / 2 for low, high in bounds]
    for _ in range(ROUNDS):
        candidates = [
            [mean + spread * normal() for mean, spread in zip(means, spreads, strict=True)]
            for _ in range(CANDIDATES)
        ]
        candidates.sort(key=lambda values: reward(clamped(values), may, rho, episodes.randint(0, 2**31 - 1)))
        # The study refits on the unclamped values, which lets a mean settle on a bound.
        columns = list(zip(*candidates[-ELITE:], strict=True))
        means = [fmean(column) for column in columns]
        spreads = [
            max(pstdev(column), MIN_SPREAD * (high - low))
            for column, (low, high) in zip(columns, bounds, strict=True)
        ]
    return clamped(means)
