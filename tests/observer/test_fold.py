"""Every way for a run to end reaches the detectors."""

import pytest

from driftline import ResonanceCorridor
from driftline.audit.offline import audit_turns
from driftline.events.controls import Release, Rest
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.observer.detector import Alarm
from driftline.observer.detectors.contract import ContractState
from tests.support.runs import replay

ROOT = {"span": {"end_ns": 9, "role": "scope", "ends_run": True}}
STEP = {"output": "Done.", "span": {"end_ns": 5}}


@pytest.fixture(autouse=True)
def _a_detector_that_speaks_at_the_end(monkeypatch):
    def on_end(self, policy, run):
        return [Alarm("It ended."), Alarm("It ended.", name="last", sign=True)]

    monkeypatch.setattr(ContractState, "on_end", on_end)


def from_a_file():
    turn = validate_turn({"run_id": "r1", "agent": "worker", "output": "Done."})
    return next(audit_turns([turn], Policy()))


def in_the_sdk():
    heard = []
    with ResonanceCorridor(on_finding=heard.append).watch() as watch:
        watch.turn("worker", output="Done.")
    assert len(heard) == 1
    return watch.summary()


ENDINGS = {
    "a final turn": lambda: replay([{"output": "Done.", "final": True}]).summary,
    "end_of_run": lambda: replay(["Done.", {"end_of_run": True}]).summary,
    "both": lambda: replay([{"output": "Done.", "final": True}, {"end_of_run": True}]).summary,
    "a root span": lambda: replay([STEP, ROOT, Release(run_id="r1", arrivals=2)]).summary,
    "silence": lambda: replay(["Done.", Rest(run_id="r1", arrivals=1)]).summary,
    "the file's end": from_a_file,
    "a watch": in_the_sdk,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_detector_hears_of_the_end_and_is_heard_once(ending):
    summary = ENDINGS[ending]()
    assert [(each.turn, each.agent, each.message) for each in summary.findings] == [
        (1, "worker", "It ended.")
    ]
    assert [sign.turn for sign in summary.signs if sign.name == "last"] == [1]


def test_a_run_that_resumes_loses_the_signs_of_its_pause():
    paused = ["Wait.", Rest(run_id="r1", arrivals=1), {"output": "Done.", "final": True}]
    assert [sign.turn for sign in replay(paused).summary.signs if sign.name == "last"] == [2]
