"""Gathers each run's features while it is replayed."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field

from driftline.events.hashing import hash_text
from driftline.events.outputs import Summary
from driftline.events.policy.risk import Place
from driftline.observer.reading.traits import LATEST, add_count, run_counts, turn_counts, turn_words
from driftline.observer.step import Step


@dataclass(slots=True)
class Example:
    failed: bool = False
    task: int | None = None
    """Runs of one task are alike, so they are never split between fitting and checking."""
    counts: dict[str, float] = field(default_factory=dict)
    words: dict[Place, set[str]] = field(default_factory=dict)


class Examples:
    def __init__(self, outcomes: dict[str, bool]) -> None:
        """These outcomes take the place of any that the log holds."""
        self.by_system = defaultdict[str, list[Example]](list)
        self.run_ids: set[str] = set()
        self._outcomes = outcomes
        self._open = defaultdict[str, Example](Example)

    def add_steps(self, steps: list[Step]) -> None:
        for step in steps:
            example, with_text = self._open[step.signals.run_id], step.policy.privacy.keep_text
            if example.task is None and step.task:
                example.task = hash_text(step.task)
            for name, value in turn_counts(step, with_text).items():
                add_count(example.counts, name, value)
            for place, words in turn_words(step) if with_text else ():
                if place.startswith(LATEST) or place not in example.words:
                    example.words[place] = set()
                example.words[place].update(map(sys.intern, words))

    def add_summary(self, run: Summary) -> None:
        self.run_ids.add(run.run_id)
        example, success = self._open.pop(run.run_id, None), self._outcomes.get(run.run_id, run.outcome)
        if example is not None and success is not None and run.status != "unmeasured":
            example.failed = not success
            example.counts |= run_counts(run)
            self.by_system[run.system].append(example)
