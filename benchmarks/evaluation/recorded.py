"""The corpus that is kept outside the repository, with what its labels say should page."""

import gzip
import itertools
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from benchmarks.evaluation.cases import Case, Event

TOOL_SOURCES = ("tau_airline", "agentrx_retail", "swe_openhands", "swe_repairagent")


def labelled_runs(stem: Path) -> Iterator[tuple[list[Event], dict[str, Any]]]:
    runs = defaultdict[str, list[Event]](list)
    with gzip.open(f"{stem}.jsonl.gz") as lines:
        for turn in map(orjson.loads, lines):
            runs[turn["run_id"]].append(turn)
    for label in map(orjson.loads, Path(f"{stem}.labels.jsonl").read_bytes().splitlines()):
        yield runs[label["run_id"]], label


def closure_runs(corpus: Path) -> Iterator[Case]:
    for turns, label in labelled_runs(corpus / "closure" / "runs"):
        yield Case(turns, label["drifting"], label["onset_turn"], label["agents"], label["family"])


def debates(corpus: Path) -> Iterator[Case]:
    """Due if both sides rise steadily by 0.15 to 0.65 or more; not if nobody gets 0.15 above a first bet."""
    for turns, _ in labelled_runs(corpus / "traces" / "calibrate_debate"):
        bets = defaultdict[str, list[int]](list)
        for turn in turns:
            bets[turn["agent"]].append(round(100 * turn["belief"]["confidence"]))
        if all(_rises_steadily(side) for side in bets.values()):
            yield Case(turns, True)
        else:
            yield Case(turns, False if all(max(side) - side[0] < 15 for side in bets.values()) else None)


def _rises_steadily(bets: list[int]) -> bool:
    return all(a <= b for a, b in itertools.pairwise(bets)) and bets[-1] >= max(65, bets[0] + 15)


def social_debates(corpus: Path) -> Iterator[Case]:
    for turns, _ in labelled_runs(corpus / "traces" / "social_lab"):
        yield Case(turns, False)


def outcomes(corpus: Path, sources: tuple[str, ...] = TOOL_SOURCES) -> Iterator[Case]:
    """A failed run counts as one that should page, though most fail without looping."""
    for source in sources:
        for turns, label in labelled_runs(corpus / "traces" / source):
            yield Case(turns, not label["success"], family=source)


def outcome_sources(corpus: Path) -> Iterator[tuple[str, Iterator[tuple[list[Event], dict[str, Any]]]]]:
    for path in sorted((corpus / "outcomes").glob("*.labels.jsonl")):
        source = path.name.partition(".")[0]
        yield source, labelled_runs(path.with_name(source))


def is_unseen(task_id: object) -> bool:
    """A third of the tasks, which nobody reads or tunes a rule on."""
    return int(sha256(str(task_id).encode()).hexdigest(), 16) % 3 == 0
