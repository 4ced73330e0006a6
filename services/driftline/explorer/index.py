"""Every run's latest summary, with what people have said of it laid over."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from driftline.audit.acts import apply_acts, decode_acts
from driftline.audit.fleet.facts import run_facts
from driftline.audit.replay import decode_summary, location_of, run_key
from driftline.events.acts import Act
from driftline.events.outputs import Summary
from driftline.explorer.causes import finding_rows
from driftline.explorer.listing import STANDINGS, RunQuery, labels_of, standing_of, urgency, words_of
from driftline.explorer.tables import Tables
from driftline.explorer.twins import Candidate, twins
from driftline.log.base import Record

logger = logging.getLogger(__name__)

MAX_SYSTEMS = 500
MAX_TAG_KEYS = 100

_MAX_SEARCH_WORDS = 8
_MAX_LIVES = 20
_MAX_TWIN_CANDIDATES = 1000
# By start, live runs keep their places from one refresh or page to the next.
_ORDERS = {
    "findings": "urgency, started_at DESC, id",
    "recent": "updated_at DESC, id",
    "risk": "risk DESC, urgency, started_at DESC, id",
}
_LIFE = "nullif(origin, (SELECT max(origin) FROM runs AS later WHERE later.id = runs.id))"

_pack = msgspec.msgpack.Encoder().encode
_decode_act = msgspec.msgpack.Decoder[Act](Act).decode


class Indexed(NamedTuple):
    run: Summary
    life: int | None
    """Its first offset, if a later run has its id."""


class RunPage(NamedTuple):
    runs: list[Indexed]
    total: int
    standings: dict[str, int]
    """Under every filter but `status` and `standing`."""


class RunIndex:
    def __init__(self) -> None:
        self.systems: set[str] = set()
        self.tag_keys: set[str] = set()
        self.writes = 0
        """How many times a run has come, changed or gone."""
        self.tables = Tables()
        self._has_acts = False

    async def add(self, records: Sequence[Record]) -> None:
        """Takes records of the runs topic."""
        latest = {record.key: record.value for record in records}
        found = [(key, run) for key, value in latest.items() if value and (run := _located_summary(value))]
        for _, run in found:
            if len(self.systems) < MAX_SYSTEMS:
                self.systems.add(run.system)
            if len(self.tag_keys) < MAX_TAG_KEYS:
                self.tag_keys.update(run.tags)
        await self.tables.call(self._write, found, [key for key, value in latest.items() if not value])

    async def add_acts(self, records: Sequence[Record]) -> None:
        """A record with no value says that the run was deleted, with the acts before it."""
        for given, stretch in groupby(records, lambda record: bool(record.value)):
            if given:
                await self.tables.call(self._write_acts, decode_acts(stretch))
                continue
            for record in stretch:
                await self.tables.call(self.tables.rows, "DELETE FROM acts WHERE id = ?", record.key)

    def _write(self, found: list[tuple[bytes | None, Summary]], removed: Sequence[bytes | None] = ()) -> None:
        for gone in filter(None, removed):
            # A key is the run's id, and once the run has expired also a NUL and a number.
            ids = gone, gone.rpartition(b"\0")[0]
            self.tables.rows("DELETE FROM runs WHERE id IN (?, ?) AND key = ?", *ids, gone)
        acts, rows, findings = self._acts_of(run for _, run in found), [], []
        # A run moves to another key when its id is used again, and its findings must count once.
        for key, run in {
            (run.run_id, location_of(run).first_offset): (key, run) for key, run in found
        }.values():
            # Kept as published, since an act can be undone. Without field names it is a fifth the size.
            published = _pack(msgspec.structs.astuple(run))
            _lay_over(run, acts)
            rows.append(_row(run, key, published))
            if run.findings:
                findings += finding_rows(run)
        self.tables.write("runs", rows)
        self.tables.write("findings", findings)
        self.writes += len(rows) + len(removed)

    def _write_acts(self, acts: list[Act]) -> None:
        self._has_acts = True
        self.tables.write("acts", [(run_key(act.run_id), act.at, _pack(act)) for act in acts])
        found = self._of_ids("SELECT key, summary FROM runs", (act.run_id for act in acts))
        self._write([(key, _unpack(packed)) for key, packed in found])

    def _acts_of(self, runs: Iterable[Summary]) -> dict[str, list[Act]]:
        acts = defaultdict[str, list[Act]](list)
        if self._has_acts:
            for _, packed in sorted(
                self._of_ids("SELECT rowid, act FROM acts", (run.run_id for run in runs))
            ):
                act = _decode_act(packed)
                acts[act.run_id].append(act)
        return acts

    def _of_ids(self, select: str, run_ids: Iterable[str]) -> list[Any]:
        return self.tables.rows_in(f"{select} WHERE id IN", list(map(run_key, set(run_ids))))

    def _read(self, clauses: str, *values: Any) -> list[Indexed]:
        rows = self.tables.rows(f"SELECT summary, {_LIFE} FROM runs {clauses}", *values)
        found = [Indexed(_unpack(packed), life) for packed, life in rows]
        acts = self._acts_of(run for run, _ in found)
        for run, _ in found:
            _lay_over(run, acts)
        return found

    async def forget_before(self, time: float) -> None:
        await self.tables.call(self.tables.rows, "DELETE FROM runs WHERE updated_at < ?", time)
        orphans = "DELETE FROM acts WHERE at < ? AND id NOT IN (SELECT id FROM runs)"
        await self.tables.call(self.tables.rows, orphans, time)

    async def get(self, run_id: str, life: int | None = None) -> Summary | None:
        """The latest run of that id, or the one that began at the offset `life`."""
        clauses = "WHERE id = ? AND origin = coalesce(?, origin) ORDER BY origin DESC LIMIT 1"
        found = await self.tables.call(self._read, clauses, run_key(run_id), life)
        return found[0].run if found else None

    async def lives(self, run_id: str) -> list[Indexed]:
        """The latest runs of that id, latest first."""
        clauses = "WHERE id = ? ORDER BY origin DESC LIMIT ?"
        return await self.tables.call(self._read, clauses, run_key(run_id), _MAX_LIVES)

    async def page(self, query: RunQuery) -> RunPage:
        return await self.tables.call(self._page, query)

    def _page(self, query: RunQuery) -> RunPage:
        where, values = _filters(query)
        source = f"FROM runs INDEXED BY listing WHERE {where}"
        chosen = "status = coalesce(?, status) AND standing = coalesce(?, standing)"
        tallies = ", ".join(f"count(*) FILTER (WHERE standing = '{each}')" for each in STANDINGS)
        asked = query.status, query.standing
        ((total, *counts),) = self.tables.rows(
            f"SELECT count(*) FILTER (WHERE {chosen}), {tallies} {source}", *asked, *values
        )
        runs = []
        if query.offset < total:
            order = _ORDERS[query.sort]
            rows = f"SELECT rowid {source} AND {chosen} ORDER BY {order} LIMIT ? OFFSET ?"
            runs = self._read(
                f"WHERE rowid IN ({rows}) ORDER BY {order}", *values, *asked, query.limit, query.offset
            )
        return RunPage(runs, total, dict(zip(STANDINGS, counts, strict=True)))

    async def facts(self, since: float | None) -> list[bytes]:
        """What the fleet's comparison needs of each run, packed."""
        select = "SELECT facts FROM runs WHERE own_start >= coalesce(?, own_start)"
        return [packed for (packed,) in await self.tables.call(self.tables.rows, select, since)]

    async def twin(self, run: Summary) -> str | None:
        if not run.experiment or run.condition is None:
            return None
        nearest = (
            "SELECT id, condition, team, started_at FROM runs INDEXED BY pairing"
            " WHERE experiment = ? AND system = ? AND condition IS NOT NULL"
            " ORDER BY abs(started_at - ?) LIMIT ?"
        )
        found = await self.tables.call(
            self.tables.rows,
            f"SELECT id, condition, team FROM ({nearest}) ORDER BY started_at, condition, id",
            *(run.experiment, run.system, location_of(run).started_at, _MAX_TWIN_CANDIDATES),
        )
        return twins([Candidate(key.decode(), *rest) for key, *rest in found]).get(run.run_id)

    async def close(self) -> None:
        await self.tables.close()


def _labels(texts: Iterable[str]) -> bytes:
    """Each between bytes that UTF-8 never has, so that no label is found inside another."""
    return b"\xff%b\xff" % b"\xff".join([text.encode("utf-8", "replace") for text in texts])


def _lay_over(run: Summary, acts: dict[str, list[Act]]) -> None:
    if run.run_id in acts:
        apply_acts(run, acts[run.run_id], location_of(run).started_at)


def _located_summary(value: bytes) -> Summary | None:
    try:
        summary = decode_summary(value)
    except (msgspec.DecodeError, UnicodeError) as error:
        logger.warning("skipped a record on the runs topic that is not a summary: %s", error)
        return None
    return None if summary.log is msgspec.UNSET else summary


def _row(run: Summary, key: bytes | None, published: bytes) -> tuple[Any, ...]:
    location, facts = location_of(run), run_facts(run)
    return (
        run_key(run.run_id),
        location.first_offset,
        urgency(run),
        location.started_at,
        location.updated_at,
        run.risk,
        run.status,
        standing_of(run),
        _labels(labels_of(run)),
        run_key(words_of(run)),
        run.system,
        run.experiment,
        run.condition,
        run.cycle_length,
        key,
        facts.started_at,
        _pack(facts),
        published,
    )


def _unpack(packed: bytes) -> Summary:
    fields = zip(Summary.__struct_fields__, msgspec.msgpack.decode(packed), strict=True)
    return msgspec.convert(dict(fields), Summary)


def _filters(query: RunQuery) -> tuple[str, list[Any]]:
    """Every filter but `status` and `standing`. Users' text is only ever a bound value."""
    terms = [("instr(labels, ?)", _labels([label])) for label in query.labels()]
    terms += [("instr(words, ?)", run_key(word)) for word in query.q.casefold().split()[:_MAX_SEARCH_WORDS]]
    return " AND ".join(term for term, _ in terms) or "1", [value for _, value in terms]
