"""Fits a model for each system, and keeps it only if it beats chance on runs that it did not see."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from driftline.audit.risk.examples import Example
from driftline.errors import MissingExtraError
from driftline.events.policy.risk import Place, RiskModel

try:
    import numpy as np
    from scipy import stats
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold
except ImportError:
    raise MissingExtraError("learning a risk", "learn") from None

MIN_RUNS = 10
"""Of each outcome."""
FOLDS = 5

# A rarer word or name says little, and may be somebody's own.
_MIN_RUNS_WITH_FEATURE = 4
# All the systems' models must fit one record of the log.
_MAX_FEATURES = 20_000
_MAX_WORDS = 800
# Against words, of which each place has a length of 1.
_COUNT_SCALE = 0.15
_LEAST_SPREAD = 0.2
_SIGNIFICANCE = 0.05
_SIGNIFICANCE_OF_ANY = 0.01


class _Fitted(NamedTuple):
    model: RiskModel
    chance: float
    """That outcomes which mean nothing would have been ranked as well."""


def fit_models(systems: Mapping[str, Sequence[Example]]) -> dict[str, RiskModel]:
    most = min(_MAX_WORDS, _MAX_FEATURES // (5 * len(systems)))
    fitted = {name: _fit(examples, most) for name, examples in sorted(systems.items())}
    # Among many systems one would pass by luck, so first some system has to pass a far higher bar.
    any_passes = min(each.chance for each in fitted.values()) <= _SIGNIFICANCE_OF_ANY / len(fitted)
    return {
        name: model
        if any_passes and chance <= _SIGNIFICANCE
        else RiskModel(runs=model.runs, failed=model.failed, auroc=model.auroc, informative=False)
        for name, (model, chance) in fitted.items()
    }


def _fit(examples: Sequence[Example], most: int) -> _Fitted:
    failed = np.array([each.failed for each in examples])
    model = RiskModel(runs=len(examples), failed=int(failed.sum()), informative=False)
    if min(model.failed, model.runs - model.failed) < MIN_RUNS:
        return _Fitted(model, 1.0)
    features = _Features(examples, most)
    scores = np.zeros(len(examples))
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    for seen, unseen in folds.split(features.matrix, failed, _tasks(examples)):
        if len(unseen) and len(set(failed[seen])) == 2:
            # Balanced, or each fold's own share of failures would show in its scores.
            fold = _regression(class_weight="balanced").fit(features.matrix[seen], failed[seen])
            scores[unseen] = fold.decision_function(features.matrix[unseen])
    ranking = stats.mannwhitneyu(scores[failed], scores[~failed], alternative="greater", method="asymptotic")
    auroc = round(float(ranking.statistic) / (model.failed * (model.runs - model.failed)), 3)
    whole = _regression().fit(features.matrix, failed)
    weights = features.weights(whole.coef_[0], float(whole.intercept_[0]))
    model = model.model_copy(update={"auroc": auroc, "informative": True, **weights})
    return _Fitted(model, float(np.nan_to_num(ranking.pvalue, nan=1.0)))


def _regression(**options: Any) -> Any:
    return LogisticRegression(max_iter=1000, **options)


def _tasks(examples: Sequence[Example]) -> list[int]:
    """Each run stands alone where there are too few tasks to hold some back."""
    tasks = [-1 - index if each.task is None else each.task for index, each in enumerate(examples)]
    return tasks if max(Counter(tasks).values()) * FOLDS <= len(tasks) else list(range(len(tasks)))


class _Features:
    """Chosen and scaled without a look at the outcomes."""

    def __init__(self, examples: Sequence[Example], most: int) -> None:
        names = _commonest(Counter(name for each in examples for name, n in each.counts.items() if n), most)
        logs = {name: np.log1p([each.counts.get(name, 0) for each in examples]) for name in names}
        self._means = {name: round(float(values.mean()), 3) for name, values in logs.items()}
        self._scales = {
            name: _COUNT_SCALE / max(values.std(), _LEAST_SPREAD) for name, values in logs.items()
        }
        self._vocabulary = {
            place: _commonest(Counter(word for each in examples for word in each.words.get(place, ())), most)
            for place in {place for each in examples for place in each.words}
        }
        self._vectorizer = DictVectorizer()
        self.matrix = self._vectorizer.fit_transform(map(self._row, examples))

    def _row(self, example: Example) -> dict[str, float]:
        row = {
            f"count {name}": (math.log1p(example.counts.get(name, 0)) - mean) * self._scales[name]
            for name, mean in self._means.items()
        }
        for place, words in example.words.items():
            known = words & self._vocabulary[place]
            row |= {f"{place} {word}": 1 / math.sqrt(len(known)) for word in known}
        return row

    def weights(self, coefficients: Sequence[float], bias: float) -> dict[str, Any]:
        counts: dict[str, tuple[float, float]] = {}
        words: dict[Place, dict[str, float]] = {}
        for feature, weight in zip(self._vectorizer.feature_names_, coefficients, strict=True):
            place, _, name = feature.partition(" ")
            if place == "count":
                counts[name] = (round(float(weight * self._scales[name]), 4), self._means[name])
            else:
                words.setdefault(place, {})[name] = round(float(weight), 3)
        return {"bias": round(bias, 4), "counts": counts, "words": words}


def _commonest(runs_with: Counter[str], most: int) -> set[str]:
    common = (name for name, runs in runs_with.items() if runs >= _MIN_RUNS_WITH_FEATURE)
    return set(sorted(common, key=lambda name: (-runs_with[name], name))[:most])
