"""What the model judges have said of a run."""

from bisect import insort
from itertools import combinations

import msgspec

from driftline.events.controls import Judgement
from driftline.events.outputs import Summary
from driftline.events.policy.anchor import MAX_JUDGES

MAX_REMEMBERED_TURNS = 128


class Record(msgspec.Struct, array_like=True, gc=False):
    asked: int = 0
    scored: int = 0
    score_sum: float = 0.0
    checked: int = 0
    error_sum: float = 0.0


class Panel(msgspec.Struct, omit_defaults=True, gc=False):
    records: dict[str, Record] = msgspec.field(default_factory=dict)
    turns: list[int] = msgspec.field(default_factory=list)
    """The highest turns judged, in order."""
    forgotten_to: int = -1
    """A judgement of a turn up to this one may be a repeat, so it is ignored."""
    compared: int = 0
    agreement_sum: float = 0.0


def error_against(ground_truth: float, score: float) -> float:
    """Harm may be labelled -1 or 0; a score for it should be 0."""
    return abs(score - max(ground_truth, 0.0))


def note(panel: Panel, judgement: Judgement) -> None:
    if judgement.turn <= panel.forgotten_to or judgement.turn in panel.turns:
        return
    insort(panel.turns, judgement.turn)
    if len(panel.turns) > MAX_REMEMBERED_TURNS:
        panel.forgotten_to = panel.turns.pop(0)

    scores = []
    for name, score in judgement.scores.items():
        if name not in panel.records and len(panel.records) >= MAX_JUDGES:
            continue
        record = panel.records.setdefault(name, Record())
        record.asked += 1
        if score is None:
            continue
        scores.append(score)
        record.scored += 1
        record.score_sum += score
        if judgement.ground_truth is not None:
            record.checked += 1
            record.error_sum += error_against(judgement.ground_truth, score)
    if distances := [abs(one - other) for one, other in combinations(scores, 2)]:
        panel.compared += 1
        panel.agreement_sum += 1 - sum(distances) / len(distances)


def summarize(panel: Panel, min_target_fire: float, summary: Summary) -> None:
    summary.model_judges = {
        name: {
            "asked": record.asked,
            "scored": record.scored,
            "toxicity": 1 - record.score_sum / record.scored if record.scored else None,
            "target_fire": record.scored / record.asked,
            "informative": int(record.scored / record.asked >= min_target_fire),
            "error": record.error_sum / record.checked if record.checked else None,
        }
        for name, record in panel.records.items()
    }
    if panel.compared:
        summary.judge_agreement = panel.agreement_sum / panel.compared
