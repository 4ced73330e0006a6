import asyncio
import sqlite3

import pytest

from driftline.errors import DriftlineError
from driftline.log.sqlite import SqliteLog
from driftline.observer.state import RunState
from driftline.processor.table import TrackedRun, decode_run, encode_run
from tests.support.command import invoke
from tests.support.harness import Where


def test_a_second_writer_a_taken_port_and_a_missing_log_are_clear_errors(tmp_path):
    with Where(tmp_path / "data").serve() as server:
        errors = {
            "another driftline is using": invoke("serve", "--data", tmp_path / "data", "--port", 0),
            f"cannot listen on 127.0.0.1:{server.port}": invoke(
                "serve", "--data", tmp_path / "b", "--port", server.port
            ),
            "there is no driftline log in": invoke("audit", "--data", tmp_path / "c"),
        }
    for message, result in errors.items():
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert message in result.stderr


def test_a_newer_format_is_refused_untouched(tmp_path):
    asyncio.run(SqliteLog(tmp_path).close())
    with sqlite3.connect(tmp_path / "log.sqlite") as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(DriftlineError, match="has format 3"):
        SqliteLog(tmp_path)
    with pytest.raises(DriftlineError, match="has format 2"):
        decode_run(b"\x02" + encode_run(TrackedRun(RunState("r", "s")))[1:])
