"""What one system's model judges have answered in this process."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from statistics import fmean

from driftline.events.policy.anchor import MAX_JUDGES
from driftline.exporter import catalog
from driftline.exporter.samples import Samples


class _Answers:
    def __init__(self, window: int) -> None:
        self.outcomes = Counter(scored=0, unscored=0)
        self.recent: deque[float | None] = deque(maxlen=window)


class JudgeTally:
    def __init__(self, names: Iterable[str], window: int) -> None:
        """The judges in `names` are counted from zero, so that a rate sees their first failure."""
        self.answered_at = 0.0
        self._window = window
        self._judges = {name: _Answers(window) for name in names}

    def add(self, scores: Mapping[str, float | None], backfill: bool, now: float) -> None:
        for name, score in scores.items():
            # The log may hold answers of judges that an earlier policy named.
            if name not in self._judges and len(self._judges) >= MAX_JUDGES:
                name = catalog.OVERFLOW
            answers = self._judges.setdefault(name, _Answers(self._window))
            answers.outcomes["unscored" if score is None else "scored"] += 1
            if not backfill:
                answers.recent.append(score)
                self.answered_at = now

    def forget_recent(self) -> None:
        for answers in self._judges.values():
            answers.recent.clear()

    def report(self, samples: Samples, system: str, min_target_fire: float) -> None:
        for name, answers in self._judges.items():
            for outcome, count in answers.outcomes.items():
                samples.add(catalog.MODEL_JUDGE_ANSWERS, count, system, name, outcome)
            if not answers.recent:
                continue
            scores = [score for score in answers.recent if score is not None]
            target_fire = len(scores) / len(answers.recent)
            samples.add(catalog.MODEL_JUDGE_RECENT, len(answers.recent), system, name)
            samples.add(catalog.MODEL_JUDGE_TOXICITY, 1 - fmean(scores) if scores else None, system, name)
            samples.add(catalog.MODEL_JUDGE_TARGET_FIRE, target_fire, system, name)
            samples.add(catalog.MODEL_JUDGE_INFORMATIVE, int(target_fire >= min_target_fire), system, name)
