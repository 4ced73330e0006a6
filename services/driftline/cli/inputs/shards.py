"""Audits large files on several cores. Each process scans all the input and folds its share of the runs."""

import bisect
import contextlib
import dataclasses
import heapq
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.process import BaseProcess
from operator import itemgetter
from pathlib import Path

import msgspec

from driftline.audit.offline import Shard, fold_runs
from driftline.audit.selection import Selection, select_turns
from driftline.cli.inputs.files import InputFiles
from driftline.cli.output.terminal import printable
from driftline.cli.tuning import tune_for_batches
from driftline.errors import DriftlineError
from driftline.events.hashing import hash_text
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.formats.options import ReadOptions
from driftline.observer.summary import summarize

# Below this, starting another process costs more than it saves.
_WORTHWHILE_BYTES = 8_000_000
# Every process parses every line, so more than these add little.
_MAX_USEFUL_JOBS = 4

_Place = tuple[int, int]
_decode = msgspec.json.Decoder(tuple[_Place, Summary] | str).decode


def choose_jobs(files: InputFiles, asked: int | None) -> int:
    if files.has_pipe:
        return 1
    return asked or (min(os.cpu_count() or 1, _MAX_USEFUL_JOBS) if files.size >= _WORTHWHILE_BYTES else 1)


def audit_in_shards(
    files: InputFiles, selection: Selection, policy: Policy, jobs: int, on_refused: Callable[[str], None]
) -> Iterator[Summary]:
    """Gives what one process would, in the same order."""
    # A fork spares each helper half a second of imports, but is safe only on Linux and without threads.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork") if can_fork else multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(prefix="driftline-") as scratch, contextlib.ExitStack() as cleanup:
        shares: list[Iterator[tuple[_Place, Summary]]] = []
        for index in range(1, jobs):
            results = Path(scratch) / str(index)
            work = (files.paths, files.options, selection, policy.document, Shard(index, jobs), results)
            helper = context.Process(target=_write_share, args=work, daemon=True)
            helper.start()
            cleanup.callback(helper.kill)
            shares.append(_read_share(helper, results, on_refused))
        cleanup.callback(setattr, files, "options", files.options)
        own = _share(files, selection, policy, Shard(0, jobs), on_refused)
        for _, summary in heapq.merge(own, *shares, key=itemgetter(0)):
            yield summary


def _share(
    files: InputFiles, selection: Selection, policy: Policy, shard: Shard, on_refused: Callable[[str], None]
) -> Iterator[tuple[_Place, Summary]]:
    """Each with its run's place, counted within its file, since processes leave out different turns."""
    files.options = dataclasses.replace(
        files.options, wants=lambda run_id: hash_text(run_id) % shard.shards == shard.remainder
    )
    starts: list[_Place] = [(0, 0)]

    def turns() -> Iterator[Arrival]:
        for offset, arrival in enumerate(select_turns(files, selection)):
            if files.family != starts[-1][1]:
                starts.append((offset, files.family))
            yield arrival

    for run in fold_runs(
        turns(), policy, on_refused=lambda error: on_refused(f"{files.place}: {error}"), shard=shard
    ):
        start, family = starts[bisect.bisect(starts, run.first_offset, key=itemgetter(0)) - 1]
        yield (family, run.first_offset - start), summarize(run.state, policy)


def _write_share(
    paths: Sequence[str],
    options: ReadOptions | None,
    selection: Selection,
    policy: dict[str, object],
    shard: Shard,
    path: Path,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_for_batches()
    files = InputFiles(paths, options, silent=True)
    # The first process meets the same error in the same input, and reports it.
    try:
        with path.open("wb") as results:

            def write(row: object) -> None:
                results.write(msgspec.json.encode(row) + b"\n")

            for each in _share(
                files, selection, Policy(policy), shard, lambda refusal: write(printable(refusal))
            ):
                write(each)
    except DriftlineError:
        sys.exit(2)


def _read_share(
    helper: BaseProcess, path: Path, on_refused: Callable[[str], None]
) -> Iterator[tuple[_Place, Summary]]:
    helper.join()
    if helper.exitcode:
        raise DriftlineError("one of the audit's processes failed; try --jobs 1")
    with path.open("rb") as results:
        for row in map(_decode, results):
            if isinstance(row, str):
                on_refused(row)
            else:
                yield row
