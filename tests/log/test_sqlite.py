"""The embedded log: its blocks, its limits and its folder."""

import asyncio
import contextlib
import logging
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from driftline.errors import DriftlineError
from driftline.log.base import Entry, LogUnavailableError
from driftline.log.embedded import ages, compression, deletion, store, upkeep
from driftline.log.retention import Retention
from driftline.log.sqlite import SqliteLog
from tests.support import invoke

DAY = 86_400
FORMAT_1 = Path(__file__).parents[1] / "stored/v1-findings/log.sql"


@pytest.fixture
def clock(monkeypatch):
    """`passes` moves both clocks, and `wall` can be set apart."""
    clock = SimpleNamespace(wall=time.time(), running=1.0)
    clock.passes = lambda s: vars(clock).update(wall=clock.wall + s, running=clock.running + s)
    for module in (ages, store, upkeep):
        monkeypatch.setattr(
            module, "time", SimpleNamespace(time=lambda: clock.wall, monotonic=lambda: clock.running)
        )
    return clock


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(compression, "_CHUNK_BYTES", 1500)
    monkeypatch.setattr(upkeep, "_SMALLEST_SEGMENT_BYTES", 2000)
    monkeypatch.setattr(upkeep, "_FEWEST_ROWS", 1)
    monkeypatch.setattr(store, "_BATCH_RECORDS", 7)
    for module in (store, upkeep):
        monkeypatch.setattr(module, "SEGMENT_BYTES", 6000)


def opened(directory, *limits, **options):
    return contextlib.aclosing(_Log(directory, retention=Retention.parse(*limits or [None]), **options))


class _Log(SqliteLog):
    aclose = SqliteLog.close

    async def all(self, stream, *where):
        return [record async for batch in self.read(stream, 0, *where) for record in batch]

    async def tidied(self, unread_from=10**9):
        return [run async for run in self.tidy(unread_from, idle=True)]


def disk(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def rows(directory, query):
    with contextlib.closing(sqlite3.connect(directory / "log.sqlite")) as db:
        return db.execute(query).fetchall()


async def test_compressed_records_read_as_they_were_written(tmp_path, small_blocks, clock):
    chance, keys = random.Random(1), [None, b"", b"a", b"b", "é".encode()]
    async with opened(tmp_path) as log:
        sent = []
        for _ in range(12):
            clock.passes(10)
            values = [None, b"", chance.randbytes(30), chance.randbytes(3000)]
            picks = chance.choices(values, [1, 1, 20, 1], k=chance.randrange(1, 60))
            entries = [Entry(chance.choice(keys), v, chance.choice([None, "m"])) for v in picks]
            await log.append("turns", entries)
            sent += entries
        written = await log.all("turns")
        assert [(r.offset, Entry(r.key, r.value, r.mark)) for r in written] == list(enumerate(sent))
        await log.tidied()
        assert rows(tmp_path, "SELECT count(*) FROM records")[0][0] < 20
        for count in (1, 40, 2, 20):
            clock.passes(10)
            await log.append(
                "turns", [Entry(chance.choice(keys), chance.randbytes(30)) for _ in range(count)]
            )
        written += await log.all("turns", len(written))
        assert await log.all("turns") == written
        for _ in range(300):
            (start, end), key = sorted(chance.sample(range(len(written) + 2), 2)), chance.choice(keys)
            wanted = [record for record in written[start:end] if key in (None, record.key)]
            assert await log.all("turns", start, end, key) == wanted
        for at in {record.time for record in written}:
            assert await log.offset_at("turns", 0, at) == next(r.offset for r in written if r.time >= at)


async def test_a_damaged_block_is_an_error_and_not_other_turns(tmp_path, small_blocks):
    async with opened(tmp_path) as log:
        await log.append("turns", [Entry(b"r", random.Random(1).randbytes(3000))])
    with contextlib.closing(sqlite3.connect(tmp_path / "log.sqlite")) as db, db:
        db.execute("UPDATE blocks SET data = CAST(substr(data, 1, 99) || 'xx' || substr(data, 102) AS BLOB)")
    async with opened(tmp_path, read_only=True) as log:
        with pytest.raises(LogUnavailableError, match="block 1 is damaged"):
            await log.all("turns")


async def test_a_format_1_log_is_compressed_whole_and_keeps_its_ages(tmp_path, small_blocks, clock):
    with contextlib.closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        db.executescript(FORMAT_1.read_text())
    streams, size = [name for (name,) in rows(tmp_path, "SELECT name FROM streams")], disk(tmp_path)
    clock.wall = rows(tmp_path, "SELECT max(time) FROM records")[0][0] + 2 * DAY
    async with opened(tmp_path, read_only=True) as reader:
        before = [await reader.all(stream) for stream in streams]
        async with opened(tmp_path, "30d") as log:
            await log.tidied()
            assert [await reader.all(stream) for stream in streams] == before
            assert rows(tmp_path, "SELECT * FROM pragma_user_version, pragma_auto_vacuum") == [(2, 2)]
            assert (tmp_path / "log.sqlite").stat().st_size < size
            clock.passes(29 * DAY)
            await log.tidied()
            assert await log.all("turns") == await log.all("runs") == []


async def test_retention_takes_whole_runs_says_so_and_spares_unread_turns(
    tmp_path, small_blocks, clock, caplog
):
    caplog.set_level(logging.INFO)

    async def run(name):
        await log.append("turns", [Entry(name, b"turn")] * 50)
        await log.append_together({s: [Entry(name, b"x")] for s in ("runs", "acts", "policies")})
        await log.append("state", [Entry(b"run/" + name, b"x")])

    async with opened(tmp_path, "30d") as log:
        for name in (b"old", b"new"):
            await run(name)
            assert await log.tidied() == []
            clock.passes(20 * DAY)
        assert await log.tidied(unread_from=30) == ["old"]
        assert await log.bounds("turns", 0) == (30, 100)
        assert "retention of 30d deleted the oldest records: 30 of turns, 1 of runs, 1 of acts" in caplog.text
        clock.passes(DAY)
        await log.tidied()
        for stream, keys in {"turns": {b"new"}, "runs": {b"new"}, "state": {b"run/new"}}.items():
            assert {record.key for record in await log.all(stream)} == keys
        assert len(await log.all("policies")) == 2
        async with contextlib.aclosing(log.follow("runs")) as following:
            assert [(r.key, r.value) for r in await anext(following)] == [(b"new", b"x"), (b"old", None)]


@pytest.mark.parametrize("error_s", [365 * DAY, -50 * 365 * DAY])
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_wrong_clock_deletes_nothing_and_spoils_no_later_expiry(tmp_path, clock, error_s, restarts):
    log = _Log(tmp_path, retention=Retention.parse("30d"))
    for step in (0, *[error_s, -error_s] * 8):
        if restarts:
            await log.close()
        clock.wall += step
        clock.passes(3600)
        log = _Log(tmp_path, retention=Retention.parse("30d")) if restarts else log
        await log.append_together({stream: [Entry(b"r", b"x")] for stream in ("turns", "dead-letters")})
        await log.tidied()
    clock.passes(10 * DAY)
    await log.tidied()
    assert len(await log.all("turns")) == len(await log.all("dead-letters")) == 17
    clock.passes(21 * DAY)
    await log.tidied()
    assert await log.all("turns") == []
    await log.close()


async def test_nights_with_the_server_off_count_towards_retention(tmp_path, clock):
    for _ in range(10):
        async with opened(tmp_path, "7d") as log:
            await log.append("turns", [Entry(b"r", b"x")])
            await log.tidied()
            kept = len(await log.all("turns"))
            clock.passes(DAY / 2)
        clock.wall += DAY / 2 + 1
    assert kept == 7


async def test_a_start_that_forgets_the_retention_keeps_the_last_one(tmp_path, clock):
    async with opened(tmp_path, "400d") as log:
        await log.append("turns", [Entry(b"r", b"x")])
    async with opened(tmp_path) as log:
        for days, left in ((399, 1), (2, 0)):
            clock.passes(days * DAY)
            await log.tidied()
            assert len(await log.all("turns")) == left


async def test_the_cap_drops_the_oldest_and_retention_gives_the_space_back(tmp_path, clock, caplog):
    chance = random.Random(1)
    async with opened(tmp_path, "1d", "1MB") as log:
        for index in range(30):
            clock.passes(1)
            key = b"%d" % index
            await log.append("turns", [Entry(key, chance.randbytes(10_000)) for _ in range(10)])
            await log.append("runs", [Entry(key, b"summary")])
            async for _ in log.tidy(10**9, idle=False):
                pass
            assert disk(tmp_path) <= 1_000_000
        first, end = await log.bounds("turns", 0)
        assert [record.offset for record in await log.all("turns")] == list(range(first, end))
        assert end - first >= 50
        assert {r.key for r in await log.all("runs")} == {r.key for r in await log.all("turns")}
        assert "the cap of 1 MB deleted the oldest records" in caplog.text
        for _ in range(2):
            clock.passes(2 * DAY)
            await log.tidied()
        assert disk(tmp_path) < 120_000


@pytest.mark.parametrize(
    ("age", "size", "expected"),
    [
        ("30d", "10GB", (30 * DAY, 10**10)),
        ("1.5H", "2 MiB", (5400, 2**21)),
        (None, "5000000", (None, 5 * 10**6)),
    ],
)
def test_limits_as_people_write_them(age, size, expected):
    assert Retention.parse(age, size) == Retention(*expected)


@pytest.mark.parametrize("limits", [("30",), ("0d",), ("-1d",), ("6M",), ("",), (None, "10"), (None, "lots")])
def test_a_limit_that_could_be_misread_is_refused(limits):
    with pytest.raises(DriftlineError, match="such as"):
        Retention.parse(*limits)


async def test_compaction_keeps_the_latest(tmp_path, small_blocks):
    async with opened(tmp_path) as log:
        for value in (b"old", b"new"):
            await log.append(
                "state", [Entry(b"kept", value), Entry(b"gone", value if value == b"old" else None)]
            )
            await log.tidied()
        assert rows(tmp_path, "SELECT value, (SELECT count(*) FROM bundles) FROM records") == [(None, 1)]
        assert [(record.key, record.value) for record in await log.all("state")] == [(b"kept", b"new")]


async def test_bundles_give_each_keys_latest_value_and_do_not_pile_up(tmp_path, small_blocks, clock):
    chance, latest = random.Random(1), {}
    async with opened(tmp_path) as log:
        for _ in range(150):
            clock.passes(5)
            keys = [b"%d" % each for each in chance.sample(range(80), chance.choice([1, 3, 20, 60]))]
            values = {key: chance.randbytes(99) if chance.random() < 0.9 else None for key in keys}
            await log.append("state", [Entry(*each) for each in values.items()])
            latest |= values
            assert [_ async for _ in log.tidy(0, idle=chance.random() < 0.1)] == []
            assert {r.key: r.value for r in await log.all("state")} == {k: v for k, v in latest.items() if v}
            assert [r.value for r in await log.all("state", 0, None, keys[0]) or [Entry(None, None)]] == [
                latest[keys[0]]
            ]
            assert rows(tmp_path, "SELECT total(held) FROM bundles")[0][0] < 500


@pytest.mark.parametrize("removal", ["request", "retention"])
async def test_nothing_of_a_removed_run_stays_beside_the_others(tmp_path, clock, removal):
    secret, others = random.Random(1).randbytes(60), [b"%d" % each for each in range(40)]

    async def write(runs):
        entries = [Entry(run, secret if run == b"private" else b"x") for run in runs]
        state = [Entry(b"run/" + each.key, each.value) for each in entries]
        await log.append_together({"turns": entries, "signals": entries, "runs": entries, "state": state})

    def stored():
        with contextlib.closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
            places = ("data FROM bundles", "data FROM blocks", "value FROM records")
            values = [value for place in places for (value,) in db.execute(f"SELECT {place}") if value]
        return b"".join(compression.zstd.decompress(v) if v[:2] == b"(\xb5" else v for v in values)

    async with opened(tmp_path, "1d") as log:
        await write([b"private", *others[:20]])
        await write([b"private", *others[20:]])
        assert secret in stored()
        if removal == "request":
            deletion.ask(log._store, [b"private"])
        else:
            await log.tidied()
            clock.passes(2 * DAY)
            await write(others)
        assert [run async for run in log.tidy(10**9, idle=False)] == ["private"]
        assert secret not in stored()
        for stream in ("turns", "signals", "runs"):
            assert [record.key for record in await log.all(stream)] == others


@pytest.mark.parametrize("others", [1, 40])
async def test_deleting_a_run_takes_the_summaries_of_its_expired_lives(tmp_path, others):
    kept = [b"r1%d\x000" % each for each in range(others)]
    async with opened(tmp_path) as log:
        await log.append("runs", [Entry(key, b"x") for key in (b"r1", b"r1\x000", b"r1\x0017", *kept)])
        deletion.ask(log._store, [b"r1"])
        await log.tidied()
        assert [record.key for record in await log.all("runs")] == kept


@pytest.mark.parametrize("others", [1, 40])
async def test_a_deletion_that_is_done_has_counted_the_summary_and_left_none_of_it(tmp_path, others):
    kept = [Entry(b"other-%d" % each, b"x") for each in range(others)]
    async with opened(tmp_path) as log:
        for version in (b"secret 1", b"secret 2"):
            await log.append("runs", [Entry(b"r1", version), *kept])
        (ticket,) = deletion.ask(log._store, [b"r1"])
        assert next(deletion.carry_out(log._store)) == b"r1"
        assert deletion.outcome(log._store, ticket) == 1
        bundles = log._store.db.execute("SELECT data FROM bundles").fetchall()
        assert not any(b"secret" in compression.zstd.decompress(data) for (data,) in bundles)
        assert len(await log.all("runs")) == others


async def test_retention_stops_within_a_batch_at_the_first_unread_turn(tmp_path, clock):
    async with opened(tmp_path, "1d") as log:
        await log.append("turns", [Entry(b"r", b"%d" % each) for each in range(40)])
        await log.tidied()
        clock.passes(2 * DAY)
        await log.tidied(unread_from=25)
        assert [int(record.value) for record in await log.all("turns")] == list(range(25, 40))


@pytest.mark.parametrize("data", ["new", "existing", "."])
async def test_the_log_is_private_and_git_leaves_it_out(tmp_path, data):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True)

    (tmp_path / "existing").mkdir(0o755)
    (tmp_path / "agent.py").touch()
    (tmp_path / ".gitignore").write_text("*.pyc")
    tmp_path.chmod(0o755)
    await asyncio.to_thread(git, "init", "--quiet")
    for _ in range(2):
        async with opened(tmp_path / data) as log:
            await log.append("turns", [Entry(b"r", b"secret")])
            assert git("ls-files", "--others", "--exclude-standard").split() == [".gitignore", "agent.py"]
            assert {path.stat().st_mode & 0o077 for path in (tmp_path / data).glob("log.sqlite*")} == {0}
    assert (tmp_path / data).stat().st_mode & 0o777 == (0o755 if data == "." else 0o700)
    ignored = (tmp_path / ".gitignore").read_text().split()
    assert (ignored[0], len(ignored)) == ("*.pyc", 6 if data == "." else 1)


async def test_a_folder_that_has_gone_takes_no_turn_until_it_is_back(tmp_path):
    async with opened(tmp_path / "data") as log:
        (tmp_path / "data").rename(tmp_path / "away")
        for call in (log.ping(), log.append("turns", [Entry(b"r", b"lost")])):
            with pytest.raises(LogUnavailableError, match="was removed or replaced"):
                await call
        (tmp_path / "away").rename(tmp_path / "data")
        await log.ping()
        assert await log.all("turns") == []


async def test_writes_reach_the_drive_on_macos_too(tmp_path):
    async with opened(tmp_path) as log:
        assert [log._store.db.execute(f"PRAGMA {p}").fetchone()[0] for p in ("synchronous", "fullfsync")] == [
            2,
            1,
        ]


def test_a_stopped_log_is_audited_from_a_folder_that_cannot_be_written(request):
    directory = Path(tempfile.mkdtemp())
    request.addfinalizer(lambda: (directory.chmod(0o700), shutil.rmtree(directory)))
    with contextlib.closing(sqlite3.connect(directory / "log.sqlite")) as db:
        db.executescript(FORMAT_1.read_text())
    asyncio.run(SqliteLog(directory).close())
    expected = invoke("audit", "--data", directory).stdout
    for leftover in directory.glob("log.sqlite-*"):
        leftover.unlink()
    (directory / "log.sqlite").chmod(0o444)
    directory.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Root may write anywhere.
    try:
        done = invoke("audit", "--data", directory)
    finally:
        os.seteuid(user)
    assert (done.error, done.stdout) == (None, expected)
