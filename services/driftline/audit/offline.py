"""Folds turns that come from files. With no log, the end of the input stands in for every timeout."""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from driftline.audit.history import RunHistory, merge_embeddings
from driftline.events.controls import Control
from driftline.events.hashing import hash_text
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival, InvalidTurnError
from driftline.events.policy import Policy
from driftline.observer.fold import Outputs, fold_control, refuse_other_system, stop_waiting
from driftline.observer.reading.read import read_ahead
from driftline.observer.state import RunState
from driftline.observer.step import Step
from driftline.observer.summary import summarize
from driftline.observer.wave import Wave
from driftline.processor.enrich import Enrichers
from driftline.processor.table import RunTable, TrackedRun, encode_run

# Runs that never say that they have ended are shelved too, the least recent first.
MAX_RUNS_IN_MEMORY = 20_000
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
        waiting: set[str] = set()

        def finish(outputs: Outputs) -> None:
            if runner is not None:
                _enrich(table, outputs, policy, runner.run(_measure(enrichers, outputs.steps)))
            if on_steps is not None:
                on_steps(outputs.steps)
            shelve_finished(table, outputs.steps)

        numbered = enumerate(arrivals)
        for first in numbered:
            chunk = itertools.chain([first], itertools.islice(numbered, _CHUNK_TURNS))
            admitted, outputs = _find_runs(chunk, table, shard, on_refused), Outputs()
            read_ahead([arrival for _, arrival in admitted], policy)
            wave = Wave(policy, outputs)
            for state, arrival in admitted:
                wave.fold_turn(state, arrival)
                if state.order.waiting:
                    waiting.add(state.run_id)
            wave.finish()
            finish(outputs)

        for run_id in sorted(waiting):
            if (run := table.get(run_id)) is not None:
                stop_waiting(run.state, policy, outputs := Outputs())
                finish(outputs)
        yield from table.in_order()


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
                if turn.end_of_run:
                    continue
                run = table.active[run_id] = TrackedRun(RunState(run_id, turn.system), position)
        run.last_offset = position
        if (refusal := refuse_other_system(run.state, turn)) is None:
            admitted.append((run.state, arrival))
        elif on_refused is not None:
            on_refused(refusal)
    return admitted


def replay_histories(
    arrivals: Iterable[Arrival], policy: Policy, enrichers: Enrichers = ()
) -> list[RunHistory]:
    """Keeps every turn in memory."""
    steps = defaultdict[str, list[Step]](list)

    def keep(folded: list[Step]) -> None:
        for step in folded:
            steps[step.signals.run_id].append(step)

    return [
        RunHistory(summary, steps[summary.run_id], policy.for_system(summary.system))
        for summary in audit_turns(arrivals, policy, enrichers, keep)
    ]


async def _measure(enrichers: Enrichers, steps: list[Step]) -> list[Control]:
    controls: list[Control] = []
    for enricher in enrichers:
        jobs = enricher.select(steps)
        for start in range(0, len(jobs), enricher.batch_size):
            controls += await enricher.measure(jobs[start : start + enricher.batch_size])
    return controls


def _enrich(table: RunTable, outputs: Outputs, policy: Policy, controls: list[Control]) -> None:
    for control in controls:
        if (run := table.get(control.run_id)) is not None:
            fold_control(run.state, control, policy, outputs)
    merge_embeddings(outputs.steps, controls)


def shelve_finished(table: RunTable, steps: list[Step]) -> None:
    """Memory follows the open runs."""
    active = table.active
    done = [run for step in steps if step.turn.final and (run := active.get(step.turn.run_id))]
    if len(active) > MAX_RUNS_IN_MEMORY:
        done += sorted(active.values(), key=lambda run: run.last_offset)[: MAX_RUNS_IN_MEMORY // 4]
    for run in done:
        table.shelve(run, encode_run(run))
