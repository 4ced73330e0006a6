"""The topics as topics/topics.yaml declares them."""

from functools import cache

import msgspec

from driftline.assets import asset_path
from driftline.log.base import Stream

DEFAULT_PREFIX = "driftline"

FIRST_STREAMS = ("turns", "signals", "findings", "runs", "dead-letters", "policies", "state")
"""Every log has these. One that an earlier release made may lack the others, which then read as empty."""


class Topic(msgspec.Struct, forbid_unknown_fields=True):
    description: str
    config: dict[str, str | int | float]

    @property
    def compacted(self) -> bool:
        return "compact" in str(self.config["cleanup.policy"])

    @property
    def retention_s(self) -> float | None:
        milliseconds = int(self.config.get("retention.ms", -1))
        return None if milliseconds < 0 else milliseconds / 1000


class Topics(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    partitions: int
    replicas: int
    tuning: list[str]
    topics: dict[Stream, Topic]


@cache
def declared_topics() -> Topics:
    return msgspec.yaml.decode(asset_path("topics/topics.yaml").read_bytes(), type=Topics)
