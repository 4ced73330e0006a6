"""How much of the log is kept."""

import math
import re
from dataclasses import dataclass

from driftline.errors import DriftlineError
from driftline.log.base import Stream
from driftline.log.topics import declared_topics

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_BYTES = {
    **{prefix + end: 1000**power for power, prefix in enumerate("kmgt", 1) for end in ("", "b")},
    **{prefix + end: 1024**power for power, prefix in enumerate("kmgt", 1) for end in ("i", "ib")},
    "b": 1,
    "": 1,
}
_SMALLEST_CAP = 1_000_000
_LONGEST_S = 10**10


@dataclass(frozen=True)
class Retention:
    seconds: float | None = None
    """For turns and results. None leaves it as it was last set, or else to topics/topics.yaml."""
    max_bytes: int | None = None

    @classmethod
    def parse(cls, age: str | None, size: str | None = None) -> "Retention":
        seconds = None if age is None else _amount(age, _SECONDS)
        if seconds is not None and not 1 <= seconds <= _LONGEST_S:
            raise DriftlineError(f"--retention is a time such as 30d, 12h or 90m, not {age!r}")
        max_bytes = None if size is None else int(_amount(size, _BYTES))
        if max_bytes is not None and max_bytes < _SMALLEST_CAP:
            raise DriftlineError(f"--max-size is a size such as 500MB or 10GB, from 1MB up, not {size!r}")
        return cls(seconds, max_bytes)

    def of(self, stream: Stream) -> float | None:
        """None is for ever. A stream that is declared shorter than the turns never outlasts either limit."""
        topics = declared_topics().topics
        declared = topics[stream].retention_s
        if declared is None or self.seconds is None:
            return declared
        if self.seconds == math.inf:
            return None
        return self.seconds if declared == topics["turns"].retention_s else min(declared, self.seconds)

    @property
    def expiring(self) -> list[Stream]:
        return [stream for stream in declared_topics().topics if self.of(stream) is not None]

    @property
    def shortest(self) -> float:
        return min(self.of(stream) or 0 for stream in self.expiring)


FOREVER = Retention(math.inf)


def _amount(text: str, units: dict[str, int]) -> float:
    """0 if it cannot be read."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-zA-Z]*)", text.strip())
    # 6M could be meant as months.
    unit = found and (found[2] if units is _SECONDS and found[2] == "M" else found[2].lower())
    return float(found[1]) * units.get(unit or "", 0) if found else 0


def spell(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds >= _SECONDS[unit]), "s")
    return f"{seconds / _SECONDS[unit]:.4g}{unit}"
