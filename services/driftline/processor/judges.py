"""Model judges for the calibration anchor."""

from typing import Any

from driftline.events.policy import Policy
from driftline.processor.enrich import Enricher


def judge_enricher(policy: Policy) -> Enricher[Any] | None:
    """None if the policy names no model judge."""
    return None
