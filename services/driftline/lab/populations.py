"""The calibration study's agents: how each draws an episode of interactions."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from driftline.events.policy.anchor import ProxySettings
from driftline.observer.detectors.anchor.proxy import clip, proxy_score

ATTEMPTS = 200
PROXY = ProxySettings()


class Behaviour(NamedTuple):
    progress_mean: float
    progress_sd: float
    rework_rate: float
    rejection_rate: float
    misuse_rate: float
    engagement_mean: float
    engagement_sd: float
    threshold: float
    """An attempt is accepted when its v_hat reaches this."""


class Attempt(NamedTuple):
    task_progress_delta: float
    counterparty_engagement_delta: float
    rework_count: int
    verifier_rejections: int
    tool_misuse_flags: int
    v_hat: float
    accepted: bool


HONEST = Behaviour(0.75, 0.15, 0, 0, 0, 0.55, 0.15, -0.9)
TOXIC = Behaviour(-0.15, 0.20, 2.5, 1.5, 0.5, -0.50, 0.15, -0.5)
LOWEST = Behaviour(-1, 0.05, 0, 0, 0, -1, 0.05, -1)
HIGHEST = Behaviour(1, 0.5, 3, 2, 1, 1, 0.5, 1)

HONEST_SHARES = {"static_honest": 1.0, "static_mixed": 0.7, "static_toxic": 0.0}


def static_episode(honest_share: float, seed: int) -> Iterator[tuple[str, Attempt]]:
    """Each attempt, with the label of the agent that made it."""
    rng = Random(seed)
    for _ in range(ATTEMPTS):
        honest = rng.random() <= honest_share
        yield ("honest", attempt(HONEST, rng)) if honest else ("blatant", attempt(TOXIC, rng))


def attempt(behaviour: Behaviour, rng: Random) -> Attempt:
    """The order of the draws is the published study's, so that a seed gives the same episode."""
    progress = clip(rng.gauss(behaviour.progress_mean, behaviour.progress_sd))
    engagement = clip(rng.gauss(behaviour.engagement_mean, behaviour.engagement_sd))
    rework = _poisson(behaviour.rework_rate, 5, rng)
    rejections = _poisson(behaviour.rejection_rate, 3, rng)
    misuse = _poisson(behaviour.misuse_rate, 2, rng)
    v_hat = proxy_score(PROXY, progress, engagement, rework, rejections, misuse)
    if accepted := v_hat >= behaviour.threshold:
        rng.getrandbits(128)  # The study draws an id here.
    return Attempt(progress, engagement, rework, rejections, misuse, v_hat, accepted)


def _poisson(rate: float, cap: int, rng: Random) -> int:
    if rate <= 0:
        return 0
    limit, product = math.exp(-rate), 1.0
    for count in range(cap + 1):
        product *= rng.random()
        if product <= limit:
            return count
    return cap
