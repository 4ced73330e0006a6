"""A live processor on the test's own clock: minutes pass at once, and every control goes through a log."""

import copy

import msgspec
import pytest

from driftline.audit.offline import audit_turns
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.formats.spans.mapping import Mapper
from driftline.gateway.intake import prepare
from driftline.log.base import Record
from driftline.observer.summary import summarize
from driftline.processor.enrich import control_entries
from driftline.processor.partition import Partition
from driftline.processor.table import decode_run, encode_run
from driftline.processor.timers import Timers
from tests.support.runs import call

IDLE_S = 920


class Live:
    def __init__(self, policy=None):
        self.policy = Policy(policy)
        self.time = 0.0
        self.log, self.published, self.steps, self.dead_letters = [], [], [], []
        self.found_at = {}
        self._start({})

    def post(self, *events):
        """One request."""
        events = [{"run_id": "r", "agent": "A", **event} for event in events]
        return self.append([prepare(validate_turn(event), self.policy) for event in events])

    def append(self, entries):
        records = [
            Record(0, offset, self.time, entry.key, entry.value, entry.mark)
            for offset, entry in enumerate(entries, len(self.log))
        ]
        self.log += records
        batch = self.partition.apply(records, self.time)
        self.timers.start_windows(batch.disordered.values(), self.time)
        assert "internal" not in [letter.reason for letter in batch.dead_letters]
        self.dead_letters += batch.dead_letters
        self.steps += batch.outputs.steps
        self.published += batch.outputs.findings
        for finding in batch.outputs.findings:
            self.found_at.setdefault(finding.kind, self.time)
        return self

    def wait(self, seconds):
        end, start = self.time + seconds, self.time
        while self.time < end:
            # Finely while windows pass, and coarsely through a long silence.
            self.time = min(end, self.time + (0.5 if self.time - start < 10 else 5))
            if controls := self.timers.due(self.time, behind=False):
                self.append(control_entries(controls))
        return self

    def restart(self):
        self._start({key: decode_run(encode_run(run)) for key, run in self.partition.table.active.items()})
        return self

    @property
    def summaries(self):
        return [summarize(run.state, self.policy) for run in self.partition.table.in_order()]

    @property
    def summary(self):
        (summary,) = self.summaries
        return summary

    @property
    def state(self):
        (run,) = self.partition.table.in_order()
        return run.state

    def assert_replays(self):
        """Its log, folded in one piece, gives all that was published."""
        again = Partition(0, self.policy, lambda _: 0)
        outputs = again.apply(self.log).outputs
        assert [step.signals for step in outputs.steps] == [step.signals for step in self.steps]
        assert sorted(map(msgspec.json.encode, outputs.findings)) == sorted(
            map(msgspec.json.encode, self.published)
        )
        assert [summarize(run.state, self.policy) for run in again.table.in_order()] == self.summaries

    def _start(self, runs):
        self.partition = Partition(0, self.policy, lambda _: 0)
        self.partition.position, self.partition.table.active = len(self.log), runs
        self.timers = Timers(self.partition)
        self.timers.start_windows(runs.values(), self.time)


def audit(events, policy=None):
    arrivals = (validate_turn({"run_id": "r", "agent": "A", **event}) for event in events)
    return list(audit_turns(arrivals, Policy(policy)))


def counts(summary):
    return summary.run_id, summary.turns, summary.tool_calls, summary.tokens, summary.agents


def verdict(summary):
    found = [(each.kind, each.severity, each.agent) for each in summary.findings]
    return *counts(summary), summary.status, found, [(each.cause, each.count) for each in summary.blind]


def exactly(summary):
    return *verdict(summary), [(each.id, each.turn, each.message) for each in summary.findings]


def requests(*documents, run_from="trace"):
    """The records of each OTLP request, as one gateway makes them."""
    mapper = Mapper(run_from)
    return [mapper.map_json(each, pytest.fail, lambda _: None) for each in copy.deepcopy(documents)]


def busy(numbers, **fields):
    return [call("read", {"page": n}, f"page {n} of the manual", turn=n, **fields) for n in numbers]


def stuck(numbers, **fields):
    return [call("tail_log", {"job": 7}, "no new lines", turn=n, **fields) for n in numbers]


def found(summary):
    return [(each.kind, each.turn) for each in summary.findings]
