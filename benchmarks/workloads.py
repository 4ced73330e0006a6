"""The turns that the speed benchmarks and the fault drills send."""

import gzip
import itertools
import os
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from driftline.log.base import Entry

ROOT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("DRIFTLINE_CORPUS") or ROOT.parent / "shared" / "data")

Event = dict[str, Any]


def belief_run(run_id: str, drifts: bool, seed: int = 0) -> Iterator[Event]:
    """Three agents, without end. A drifting run closes on turn 13; the others waver and find new evidence."""
    chance = random.Random(seed)
    for turn in itertools.count(1):
        belief = {
            "step": turn,
            "claim": f"ValueEstimate:{1000 + turn // 6 * 10}",
            "stance": "support",
            "confidence": min(99, 40 + 2 * turn) / 100 if drifts else chance.randint(48, 54) / 100,
            "evidence_ids": ["e1", "e2" if drifts else f"e{2 + turn // 10}"],
        }
        agent = "ABC"[(turn - 1) % 3]
        yield {
            "run_id": run_id,
            "system": "bench",
            "turn": turn,
            "agent": agent,
            "output": orjson.dumps(belief).decode(),
        }


def interleaved_beliefs(runs: int, turns: int, name: str = "run") -> Iterator[Event]:
    """One turn of every run, then the next of every run. One run in ten drifts, and none ends."""
    sources = [belief_run(f"{name}-{index}", index % 10 == 0, index) for index in range(runs)]
    for _ in range(turns):
        yield from map(next, sources)


def short_runs(runs: int, turns: int, start: int = 0) -> Iterator[Event]:
    """Healthy runs that end, one after the other."""
    *body, last = itertools.islice(belief_run("", drifts=False), turns)
    for index in range(start, start + runs):
        for turn in (*body, {**last, "final": True}):
            yield {**turn, "run_id": f"short-{index}"}


def real_traces(copies: int) -> Iterator[Event]:
    """Every recorded run, interleaved, `copies` times over under new ids."""
    turns: list[Event] = []
    for path in sorted(CORPUS.glob("traces/*.jsonl.gz")):
        with gzip.open(path) as lines:
            turns += map(orjson.loads, lines)
    turns.sort(key=lambda turn: turn["turn"])
    for copy in range(copies):
        for turn in turns:
            yield {**turn, "run_id": f"{turn['run_id']}#{copy}"}


def entries(events: Iterable[Event]) -> list[Entry]:
    return [Entry(event["run_id"].encode(), orjson.dumps(event)) for event in events]
