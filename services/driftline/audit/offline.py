"""Folds turns that come from files. With no log, the end of the input stands in for every timeout."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from driftline.audit.history import merge_embeddings
from driftline.events.controls import Control
from driftline.events.hashing import hash_text
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival, InvalidTurnError
from driftline.events.policy import Policy
from driftline.observer.fold import Fold, refuse_other_system, start_run
from driftline.observer.reading.read import read_ahead
from driftline.observer.state import RunState
from driftline.observer.step import Step
from driftline.observer.summary import summarize
from driftline.processor.enrich import Enrichers
from driftline.processor.table import RunTable, TrackedRun, encode_run

# Runs that never say that they have ended are shelved too, the least recent first.
MAX_RUNS_IN_MEMORY = 20_000
# A coding session never ends, and its state is large. It is shelved once so many other turns have passed.
_SILENT_TURNS = 20_000
_CHUNK_TURNS = 256


class Shard(NamedTuple):
    """The runs whose id's hash leaves `remainder` when it is divided by `shards`."""

    remainder: int
    shards: int


def audit_turns(
    arrivals: Iterable[Arrival],
    policy: Policy,
    enrichers: Enrichers = (),
    on_steps: Callable[[list[Step]], None] | None = None,
    on_refused: Callable[[InvalidTurnError], None] | None = None,
) -> Iterator[Summary]:
    """Summaries in the order that their runs began. `on_refused` is called while its turn is the latest."""
    for run in fold_runs(arrivals, policy, enrichers, on_steps, on_refused):
        yield summarize(run.state, policy)


def fold_runs(
    arrivals: Iterable[Arrival],
    policy: Policy,
    enrichers: Enrichers = (),
    on_steps: Callable[[list[Step]], None] | None = None,
    on_refused: Callable[[InvalidTurnError], None] | None = None,
    shard: Shard | None = None,
) -> Iterator[TrackedRun]:
    """A run's offsets are places in `arrivals`."""
    with (
        contextlib.closing(RunTable()) as table,
        asyncio.Runner() if enrichers else contextlib.nullcontext() as runner,
    ):

        def finish(fold: Fold, find: Callable[[str], TrackedRun | None]) -> None:
            steps = fold.outputs.steps
            controls = runner.run(_measure(enrichers, steps)) if runner is not None else []
            for control in controls:
                if (run := find(control.run_id)) is not None:
                    fold.control(run.state, control)
            merge_embeddings(steps, controls)
            if on_steps is not None:
                on_steps(steps)

        numbered = enumerate(arrivals)
        for first in numbered:
            chunk = itertools.chain([first], itertools.islice(numbered, _CHUNK_TURNS))
            admitted = _find_runs(chunk, table, shard, on_refused)
            read_ahead([arrival for _, arrival in admitted], policy)
            with Fold(policy) as fold:
                for state, arrival in admitted:
                    fold.turn(state, arrival)
            finish(fold, table.get)
            shelve_finished(table, fold.outputs.steps)
            if first[0] % (_SILENT_TURNS // 4) <= _CHUNK_TURNS:
                _shelve_silent(table, first[0] - _SILENT_TURNS)

        for run in table.in_order():
            (fold := Fold(policy)).end(run.state, "idle")
            if fold.outputs.steps:
                finish(fold, {run.state.run_id: run}.get)
            yield run


def _find_runs(
    chunk: Iterable[tuple[int, Arrival]],
    table: RunTable,
    shard: Shard | None,
    on_refused: Callable[[InvalidTurnError], None] | None,
) -> list[tuple[RunState, Arrival]]:
    admitted = []
    for position, arrival in chunk:
        turn = arrival.turn
        run_id = turn.run_id
        if (run := table.active.get(run_id)) is None:
            if shard is not None and hash_text(run_id) % shard.shards != shard.remainder:
                continue
            if (run := table.get(run_id)) is None:
                if (state := start_run(turn)) is None:
                    continue
                run = table.active[run_id] = TrackedRun(state, position)
        run.last_offset = position
        if (refusal := refuse_other_system(run.state, turn)) is None:
            admitted.append((run.state, arrival))
        elif on_refused is not None:
            on_refused(refusal)
    return admitted


async def _measure(enrichers: Enrichers, steps: list[Step]) -> list[Control]:
    controls: list[Control] = []
    for enricher in enrichers:
        jobs = enricher.select(steps)
        for start in range(0, len(jobs), enricher.batch_size):
            controls += await enricher.measure(jobs[start : start + enricher.batch_size])
    return controls


def _shelve_silent(table: RunTable, since_offset: int) -> None:
    for run in [run for run in table.active.values() if run.last_offset < since_offset]:
        table.shelve(run, encode_run(run))


def shelve_finished(table: RunTable, steps: list[Step]) -> None:
    """Memory follows the open runs."""
    active = table.active
    done = [run for step in steps if step.turn.final and (run := active.get(step.turn.run_id))]
    if len(active) > MAX_RUNS_IN_MEMORY:
        done += sorted(active.values(), key=lambda run: run.last_offset)[: MAX_RUNS_IN_MEMORY // 4]
    for run in done:
        table.shelve(run, encode_run(run))
