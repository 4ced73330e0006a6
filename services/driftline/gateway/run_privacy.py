"""Privacy that depends on a turn's run, which the turn alone does not tell and the log does.

A turn may name no system, a trace may cross services, and a run may be older than the redaction of its id.
"""

import asyncio
import logging
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import orjson

from driftline.events.parsing import parse_turn
from driftline.events.policy import Policy
from driftline.events.policy.privacy import PrivacySettings
from driftline.gateway.clipping import encode
from driftline.gateway.intake import prepare_under
from driftline.gateway.privacy import active_privacy, logged_run_ids, strictest
from driftline.log.base import CONTROL, Entry, Log, LogUnavailableError, Record, Stream

logger = logging.getLogger(__name__)

_MAX_RUNS = 200_000
# The runs' summaries stand for all turns older than this.
_RECENT_S = 900.0
_FRESH_S = 5.0
_PATIENCE_S = 2.0
_RETRY_S = 30.0


class _Head(msgspec.Struct, gc=False):
    """Of a turn or a summary."""

    system: Any = None
    span: Any = None
    final: Any = None
    end_of_run: Any = None


class _Private(NamedTuple):
    system: str
    privacy: PrivacySettings


_read_head = msgspec.json.Decoder(_Head).decode


class RunPrivacy:
    """It does nothing unless systems differ in privacy, or a run id is redacted."""

    def __init__(self, log: Log, policy: Policy) -> None:
        self.policy = policy
        self._log = log
        self._varies = any(rules.privacy != policy.default.privacy for rules in policy.systems.values())
        self._strictest = strictest(active_privacy(policy))
        self._private = OrderedDict[str, _Private]()
        self._in_clear = OrderedDict[str, float]()
        """When each open run was last seen under an id that the policy now redacts."""
        self._looked_up = OrderedDict[str, float]()
        self._read_to = defaultdict[tuple[str, int], int](int)
        self._reading = defaultdict[int, asyncio.Lock](asyncio.Lock)
        self._next: dict[int, asyncio.Task[bool]] = {}
        self._tasks: set[asyncio.Task[bool]] = set()
        self._retry_at = 0.0

    async def protect(self, entries: list[Entry], renamed: Mapping[str, str]) -> list[Entry]:
        """`renamed` has the original of each run id that was redacted."""
        if renamed:
            await self._look_up(renamed.values())
            oldest = time.time() - self.policy.default.lifecycle.expire_after_s
            begun = {new: old for new, old in renamed.items() if self._in_clear.get(old, oldest) > oldest}
            entries = [_as_run(each, begun.get(_run_id(each))) for each in entries]
        if not self._varies:
            return entries
        heads = [_read_head(entry.value or b"") for entry in entries]
        for entry, head in zip(entries, heads, strict=True):
            self._note_system(_run_id(entry), head)
        unsure = {at for at, head in enumerate(heads) if not isinstance(head.system, str) or head.span}
        runs = {_run_id(entries[at]) for at in unsure}
        known = await self._look_up(each for run in runs for each in logged_run_ids(run, self.policy))
        rooted = {_run_id(entries[at]) for at in unsure if _reaches_root(heads[at])}
        stricter = {
            at: self._stricter(_run_id(entries[at]), heads[at], known, rooted) for at in sorted(unsure)
        }
        if not any(stricter.values()):
            return entries
        return await asyncio.to_thread(
            lambda: [self._again(entry, stricter.get(at)) for at, entry in enumerate(entries)]
        )

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _stricter(
        self, run_id: str, head: _Head, known: bool, rooted: set[str]
    ) -> tuple[str, _Private] | None:
        """The run's logged id and what more to hide, if the record's own system hides too little."""
        system = head.system if isinstance(head.system, str) else ""
        logged_as = next(
            (each for each in logged_run_ids(run_id, self.policy) if each in self._private), run_id
        )
        found = self._private.get(logged_as)
        if found is None and head.span and system not in self.policy.systems and run_id not in rooted:
            # A service that is called ends first, so its spans come before any that could tell.
            _remember(self._private, run_id, found := _Private(system, self._strictest))
        elif found is None and not known:
            found = _Private(system, self._strictest)
        own = self.policy.for_system(system).privacy
        if found is None or (both := strictest([own, found.privacy])) == strictest([own]):
            return None
        # Hashes that are keyed already must not be keyed again.
        return logged_as, found._replace(
            privacy=both.model_copy(update={"keep_text": both.keep_text or not own.keep_text})
        )

    def _again(self, entry: Entry, stricter: tuple[str, _Private] | None) -> Entry:
        if stricter is None:
            return entry
        run_id, (system, privacy) = stricter
        rules = self.policy.for_system(system).model_copy(update={"privacy": privacy})
        return _as_run(prepare_under(parse_turn(entry.value or b""), rules)[0], run_id)

    def _note_system(self, run_id: str, head: _Head) -> None:
        if isinstance(head.system, str) and (own := self.policy.for_system(head.system).privacy).active:
            found = self._private.get(run_id) or _Private(head.system, own)
            both = found if found.privacy is own else found._replace(privacy=strictest([found.privacy, own]))
            _remember(self._private, run_id, both)

    async def _look_up(self, run_ids: Iterable[str]) -> bool:
        """Catches up with what any gateway has logged of these runs. False if it could not, in time."""
        now = time.monotonic()
        stale = [each for each in run_ids if self._looked_up.get(each, -_FRESH_S) + _FRESH_S <= now]
        if not stale:
            return True
        if now < self._retry_at:
            return False
        reads = [
            self._read(partition) for partition in {self._log.partition_for(each.encode()) for each in stale}
        ]
        done, pending = await asyncio.wait(reads, timeout=_PATIENCE_S)
        if pending or not all(not each.cancelled() and each.result() for each in done):
            return False
        for run_id in stale:
            _remember(self._looked_up, run_id, now)
        return True

    def _read(self, partition: int) -> asyncio.Task[bool]:
        """A read that has begun may miss the latest turns, so all who come meanwhile share the next."""
        if partition not in self._next:
            self._next[partition] = task = asyncio.create_task(self._catch_up(partition))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return self._next[partition]

    async def _catch_up(self, partition: int) -> bool:
        async with self._reading[partition]:
            del self._next[partition]
            try:
                recent = await self._log.offset_at("turns", partition, time.time() - _RECENT_S)
                skips = recent > self._read_to["turns", partition] or ("runs", partition) not in self._read_to
                if skips:
                    await self._follow("runs", partition, 0)
                await self._follow("turns", partition, recent)
            except LogUnavailableError as error:
                self._retry_at = time.monotonic() + _RETRY_S
                logger.warning("turns that name no system get the strictest privacy for now: %s", error)
                return False
            return True

    async def _follow(self, stream: Stream, partition: int, start: int) -> None:
        place = stream, partition
        async for records in self._log.read(stream, partition, max(start, self._read_to[place])):
            for record in records:
                if record.key and record.value and record.mark != CONTROL:
                    self._note(record)
            self._read_to[place] = records[-1].offset + 1

    def _note(self, record: Record) -> None:
        try:
            run_id, head = _run_id(record), _read_head(record.value or b"")
        except (ValueError, RecursionError):
            return
        self._note_system(run_id, head)
        self._in_clear.pop(run_id, None)
        if not (head.final or head.end_of_run) and len(logged_run_ids(run_id, self.policy)) > 1:
            _remember(self._in_clear, run_id, record.time)


def _remember(runs: OrderedDict[str, Any], run_id: str, value: object) -> None:
    runs[run_id] = value
    runs.move_to_end(run_id)
    if len(runs) > _MAX_RUNS:
        runs.popitem(last=False)


def _run_id(entry: Entry | Record) -> str:
    return (entry.key or b"").decode()


def _reaches_root(head: _Head) -> bool:
    return isinstance(head.span, dict) and head.span.get("rooted") is True


def _as_run(entry: Entry, run_id: str | None) -> Entry:
    if run_id is None or run_id == _run_id(entry):
        return entry
    return Entry(run_id.encode(), encode(orjson.loads(entry.value or b"") | {"run_id": run_id}))
