"""The anchor's proxy: a score from five observables that the agents themselves can influence."""

import math

from driftline.events.policy.anchor import ProxySettings


def proxy_score(
    settings: ProxySettings,
    progress: float,
    engagement: float,
    rework: float,
    rejections: float,
    misuse: float,
) -> float:
    """v_hat, from -1 to 1."""
    of_progress, of_rework, of_verifier, of_engagement = settings.weights.shares
    verifier = (_decayed(settings.rejection_decay, rejections) + _decayed(settings.misuse_decay, misuse)) / 2
    return clip(
        of_progress * clip(progress)
        + of_rework * _decayed(settings.rework_decay, rework)
        + of_verifier * verifier
        + of_engagement * clip(engagement)
    )


def probability(settings: ProxySettings, v_hat: float) -> float:
    """p, the chance that the interaction is beneficial."""
    return 1 / (1 + math.exp(-settings.sharpness * v_hat))


def clip(value: float) -> float:
    return -1.0 if value < -1 else 1.0 if value > 1 else value


def _decayed(decay: float, count: float) -> float:
    return 2 * math.pow(decay, count) - 1
