"""How well `fleet` and `learn` do on recorded runs with outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import msgspec
from sklearn.metrics import roc_auc_score

from benchmarks.evaluation import recorded
from driftline.audit.fleet.compare import compare
from driftline.audit.fleet.facts import RunFacts, run_facts
from driftline.audit.offline import audit_turns
from driftline.audit.risk.examples import Examples
from driftline.audit.risk.fit import fit_models
from driftline.events.outputs import Summary
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.events.policy.risk_file import RiskFile, with_risk

FLEET_COLUMNS = ("Source", "Equal halves called worse", "A quarter stuck, named", "Twice the tokens, named")
RISK_COLUMNS = (
    "Source",
    "Fitted on",
    "Scored",
    "AUROC",
    "Run length alone",
    "Shuffled fits that gave a risk",
)

_RUNS = 200
_SPLITS = 100
_SHUFFLES = 5
_STUCK = {"agent": "assistant", "tool": {"name": "lookup", "arguments": {"id": 7}, "result": "not found"}}

Run = list[dict[str, Any]]


def fleet_rows(corpus: Path) -> Iterator[list[str]]:
    """Random halves of up to 200 runs, the second of them changed or not."""
    for source, runs, labels in _sources(corpus):
        sample = Random(0).sample(list(runs.values()), min(_RUNS, len(runs)))
        plain, stuck, costly = (
            [run_facts(run) for run in _audit([change(run) for run in sample])]
            for change in (list, _get_stuck, _spend_twice)
        )
        for run in plain + stuck + costly:
            run.success = labels[run.run_id]["success"]
        a_quarter = [
            bad if index % 4 == 0 else good
            for index, (good, bad) in enumerate(zip(plain, stuck, strict=True))
        ]
        has_tokens = any("tokens" in turn for run in sample for turn in run)
        yield [
            source,
            _share(plain, plain, bool),
            _share(plain, a_quarter, lambda worse: "loop" in worse),
            _share(plain, costly, lambda worse: "tokens" in worse) if has_tokens else "no tokens",
        ]


def risk_rows(corpus: Path) -> Iterator[list[str]]:
    """Fitted on the seen tasks and scored on the others. An uninformative model scores 0.5."""
    sources = list(_sources(corpus))
    labels = {run_id: label for _, _, own in sources for run_id, label in own.items()}
    examples = Examples({run_id: label["success"] for run_id, label in labels.items()})
    seen = [run for _, runs, _ in sources for run_id, run in runs.items() if not labels[run_id]["unseen"]]
    for summary in _audit(seen, on_steps=examples.add_steps):
        examples.add_summary(summary)
    models = fit_models(examples.by_system)
    policy = with_risk(Policy(), RiskFile(systems=models))
    lucky = _fits_to_shuffled_outcomes(examples)

    scores = []
    for source, runs, _ in sources:
        scored = _audit([run for run_id, run in runs.items() if labels[run_id]["unseen"]], policy)
        failed, model = [not labels[run.run_id]["success"] for run in scored], models[scored[0].system]
        risks, lengths = (
            [0.5 if run.risk is None else run.risk for run in scored],
            [run.turns for run in scored],
        )
        scores.append((roc_auc_score(failed, risks), roc_auc_score(failed, lengths)))
        auroc = f"{scores[-1][0]:.2f}{'' if model.informative else ' (uninformative)'}"
        shuffled = f"{lucky[scored[0].system]} of {_SHUFFLES}"
        yield [source, str(model.runs), str(len(scored)), auroc, f"{scores[-1][1]:.2f}", shuffled]
    yield ["Mean", "", "", *(f"{fmean(column):.2f}" for column in zip(*scores, strict=True)), ""]


def _fits_to_shuffled_outcomes(examples: Examples) -> dict[str, int]:
    random, lucky = Random(0), defaultdict[str, int](int)
    for _ in range(_SHUFFLES):
        for own in examples.by_system.values():
            for example, failed in zip(
                own, random.sample([each.failed for each in own], len(own)), strict=True
            ):
                example.failed = failed
        for name, model in fit_models(examples.by_system).items():
            lucky[name] += model.informative
    return lucky


def _share(before: list[RunFacts], after: list[RunFacts], test: Callable[[list[str]], bool]) -> str:
    random, count = Random(0), 0
    for _ in range(_SPLITS):
        first = set(random.sample(range(len(before)), len(before) // 2))
        runs = [
            msgspec.structs.replace(pair[index not in first], tags={"half": "ab"[index not in first]})
            for index, pair in enumerate(zip(before, after, strict=True))
        ]
        count += any(test(row.regressed) for row in compare(runs, "half", "a"))
    return f"{count} of {_SPLITS}"


def _get_stuck(run: Run) -> Run:
    shared = {"run_id": run[0]["run_id"], "system": run[0]["system"]}
    turns = [*run[:-1], *[shared | _STUCK] * 6, run[-1]]
    return [{**turn, "turn": number} for number, turn in enumerate(turns, 1)]


def _spend_twice(run: Run) -> Run:
    return [
        {**turn, "tokens": 2 * turn["tokens"]} if type(turn.get("tokens")) is int else turn for turn in run
    ]


def _audit(runs: list[Run], policy: Policy | None = None, on_steps: Any = None) -> list[Summary]:
    turns = (validate_turn(turn) for run in runs for turn in run)
    return list(audit_turns(turns, policy or Policy(), on_steps=on_steps))


def _sources(corpus: Path) -> Iterator[tuple[str, dict[str, Run], dict[str, dict[str, Any]]]]:
    """Each label says whether its run is `unseen`. A source with no unseen task is split by run."""
    for source, labelled in recorded.outcome_sources(corpus):
        pairs = list(labelled)
        key = "task_id" if any(recorded.is_unseen(label["task_id"]) for _, label in pairs) else "run_id"
        labels = {label["run_id"]: label | {"unseen": recorded.is_unseen(label[key])} for _, label in pairs}
        yield source, {label["run_id"]: turns for turns, label in pairs}, labels
