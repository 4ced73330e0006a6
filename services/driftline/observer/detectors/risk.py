"""Scores a run with its system's learned model. A risk is never a finding."""

import heapq
import math
from operator import itemgetter
from typing import TYPE_CHECKING

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.events.policy.risk import Place, RiskModel
from driftline.observer import concerns
from driftline.observer.detector import Alarms, Detector
from driftline.observer.reading.traits import LATEST, add_count, run_counts, turn_counts, turn_words
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_REASONS = 5

_PLACES: dict[Place, str] = {
    "said": "words said",
    "last_said": "words of the last message",
    "arguments": "words in tools' arguments",
    "last_result": "words of the last result",
}


class Risk(Detector):
    takes = concerns.OPTED_IN

    model: int | None = None
    """The key of the one that has seen the run from its first turn."""
    counts: dict[str, float] = msgspec.field(default_factory=dict)
    words: dict[Place, str] = msgspec.field(default_factory=dict)
    """The model's bits, in hexadecimal."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        model = step.policy.risk
        if model is None or not model.informative:
            return ()
        if run.turns == 1:
            self.model = model.key
        if self.model != model.key:
            return ()
        for name, value in turn_counts(step, bool(model.words)).items():
            if name in model.counts:
                add_count(self.counts, name, value)
        for place, words in turn_words(step) if model.words else ():
            bits = model.bits.get(place, {})
            earlier = 0 if place.startswith(LATEST) else int(self.words.get(place, "0"), 16)
            self.words[place] = f"{earlier | sum(bits.get(word, 0) for word in set(words)):x}"
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        model = policy.risk
        if model is None or self.model != model.key or summary.status == "unmeasured":
            return
        parts = self._count_parts(model, summary) + self._word_parts(model)
        score = model.bias + sum(weight for _, weight in parts)
        summary.risk = round(0.5 + math.tanh(score / 2) / 2, 4)
        largest = heapq.nlargest(MAX_REASONS, parts, lambda part: abs(part[1]))
        summary.risk_reasons = [(text, round(weight, 3)) for text, weight in largest if weight]

    def _count_parts(self, model: RiskModel, summary: Summary) -> list[tuple[str, float]]:
        counts = self.counts | run_counts(summary)
        return [
            (f"{name}: {(count := counts.get(name, 0)):,.0f}", weight * (math.log1p(count) - mean))
            for name, (weight, mean) in model.counts.items()
        ]

    def _word_parts(self, model: RiskModel) -> list[tuple[str, float]]:
        parts = []
        for place, held in self.words.items():
            flags = f"{int(held, 16):b}"[::-1]
            words = [
                each
                for each, flag in zip(model.words.get(place, {}).items(), flags, strict=False)
                if flag == "1"
            ]
            if words:
                total = sum(weight for _, weight in words) / math.sqrt(len(words))
                named = sorted(words, key=itemgetter(1), reverse=total > 0)[:3]
                parts.append((f"{_PLACES[place]}: {', '.join(word for word, _ in named)}", total))
        return parts
