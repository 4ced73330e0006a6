"""`driftline delete`."""

import asyncio
import contextlib
import sqlite3
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.options.shared import DEFAULT_DATA, DataDirectory
from driftline.cli.output.terminal import printable, warn
from driftline.errors import DriftlineError
from driftline.log.embedded import deletion
from driftline.log.embedded.folder import FolderInUseError, connect_existing
from driftline.log.embedded.store import FORMAT_VERSION, Store
from driftline.log.retention import FOREVER
from driftline.log.sqlite import SqliteLog

_PATIENCE_S = 120


def delete(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN_ID...", show_default=False)],
    data: DataDirectory = DEFAULT_DATA,
) -> None:
    """Delete runs from the embedded log for good, whether or not a server is using it."""
    assert data is not None
    run_ids = list(dict.fromkeys(run_ids))
    try:
        with contextlib.closing(connect_existing(data, writable=True)) as db:
            counts = asyncio.run(
                _delete(Store(db), data, [run.encode("utf-8", "replace") for run in run_ids])
            )
    except sqlite3.Error as error:
        raise DriftlineError(f"cannot delete from the log in {data}: {error}") from None
    for run_id, count in zip(run_ids, counts, strict=True):
        if count:
            print(f"Deleted run {printable(run_id)}: {count:,} records.")
        else:
            warn(f"error: the log in {data} has no run {run_id!r}")
    if not all(counts):
        raise typer.Exit(2)


async def _delete(store: Store, data: Path, runs: list[bytes]) -> list[int | None]:
    try:
        # The server's own retention is unknown here, so nothing else may go.
        log = SqliteLog(data, retention=FOREVER)
    except FolderInUseError:
        if store.version != FORMAT_VERSION:
            raise DriftlineError(f"another release of driftline is using {data}: stop it first") from None
        return await _outcomes(store, deletion.ask(store, runs))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(log.close)
        tickets = deletion.ask(store, runs)
        async for _ in log.tidy(0, idle=True):
            pass
    return await _outcomes(store, tickets)


async def _outcomes(store: Store, tickets: list[int]) -> list[int | None]:
    for _ in range(_PATIENCE_S * 20):
        if None not in (counts := [deletion.outcome(store, ticket) for ticket in tickets]):
            return counts
        await asyncio.sleep(0.05)
    raise DriftlineError("the server has not done it yet. The request is stored, and holds through a restart")
