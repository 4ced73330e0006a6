"""A process with many live runs keeps them as bytes, and nobody can tell."""

import itertools

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.workloads import entries
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import Record
from driftline.log.sqlite import SqliteLog
from driftline.processor.owned import OwnedPartition, add_writes
from tests.support.runs import call, drifting, steady


def numbered(run_id, turns):
    return [{"run_id": run_id, "agent": "a", "turn": at, **turn} for at, turn in enumerate(turns, 1)]


RUNS = {
    "steady": steady("steady", tags={"release": "7"}),
    "working": numbered("working", [call("read", {"page": page}, f"text {page}") for page in range(9)]),
    "backfilled": steady("backfilled", backfill=True),
    "drifting": drifting("drifting"),
    "hanging": numbered("hanging", [{"output": "Exporting."}, call("export", call_started=True)]),
    "gapped": [turn for turn in steady("gapped") if turn["turn"] != 18],
}
QUIET = {"steady", "working", "backfilled"}


class Process:
    def __init__(self, log, clock, partitions_held):
        self.clock, self.written = clock, {}
        self.exporter = Exporter(policy := Policy(), clock=lambda: 0.0)
        self.owned = OwnedPartition(0, log, policy, self.exporter, [], lambda: partitions_held)
        self.table = self.owned.partition.table
        self.exporter.watch(lambda: [self.owned.status()], 1)

    def fold(self, appended):
        add_writes(self.written, self.owned.fold(records(appended, self.owned.partition.position)))
        add_writes(self.written, self.owned.checkpoint())

    def take_turns(self):
        for turns in itertools.zip_longest(*RUNS.values()):
            self.fold(entries(filter(None, turns)))
        return self

    def keep_time(self):
        controls = sorted(self.owned.due(behind=False), key=repr)
        self.fold(controls)
        return controls

    def gauges(self):
        families = text_string_to_metric_families(self.exporter.render().decode())
        wanted = ("driftline_runs", "driftline_basin_runs", "driftline_open_findings")
        samples = [sample for family in families if family.name in wanted for sample in family.samples]
        assert {sample.name for sample in samples} == set(wanted)
        return sorted(samples, key=repr)


def records(appended, first=0):
    return [Record(0, at, 0.0, each.key, each.value, each.mark) for at, each in enumerate(appended, first)]


@pytest.fixture
async def start(tmp_path, monkeypatch):
    """Makes a process with room for twelve runs, which its partitions share."""
    log, clock = SqliteLog(tmp_path), [1e9]
    monkeypatch.setattr("driftline.processor.owned.steady_time", lambda: clock[0])
    monkeypatch.setattr("driftline.processor.owned.UNPACKED_RUNS", 12)
    yield lambda partitions_held: Process(log, clock, partitions_held)
    await log.close()


async def test_packed_runs_give_the_same_outputs_gauges_and_timers(start):
    roomy, crowded = start(1).take_turns(), start(12).take_turns()
    assert (set(roomy.table.packed), set(crowded.table.packed)) == (set(), QUIET)
    assert sum(sample.value for sample in crowded.gauges() if sample.name == "driftline_runs") == 5
    rested = {}
    for minute in range(20):
        assert crowded.gauges() == roomy.gauges()
        controls = crowded.keep_time()
        assert controls == roomy.keep_time()
        rested |= {each.key.decode(): minute for each in controls if b'"rest"' in each.value}
        roomy.clock[0] += 60
    assert [rested[run_id] for run_id in QUIET] == [15, 15, 15]
    assert not crowded.table.packed
    for stream in ("signals", "findings", "runs"):
        assert crowded.written[stream] == roomy.written[stream] != []


async def test_a_restore_packs_as_it_reads_and_a_packed_run_can_be_removed(start):
    first, second = start(1).take_turns(), start(100)
    second.owned.restore(records(first.written["state"]))
    assert set(second.table.packed) == QUIET
    assert [run.state for run in second.table.in_order()] == [run.state for run in first.table.in_order()]
    second.table.remove("steady")
    assert second.table.get("steady") is None


async def test_a_partition_asks_for_a_checkpoint_once_its_share_of_runs_has_changed(start):
    owned, crowded = start(4).owned, []
    for offset, turns in enumerate(RUNS.values()):
        owned.fold(records(entries(turns[:1]), offset))
        crowded.append(owned.is_crowded)
    assert crowded == [False] * 3 + [True] * 3
    owned.checkpoint()
    assert not owned.is_crowded
