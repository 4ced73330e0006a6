import pytest

from driftline.events.controls import Expire, Release, Rest
from driftline.events.parsing import InvalidTurnError, validate_turn
from driftline.events.policy import Policy
from driftline.observer.summary import summarize
from tests.support.runs import drifting, fold


class Run:
    def __init__(self, **lifecycle):
        self.policy, self.state, self.findings = Policy({"lifecycle": lifecycle}), None, []

    def take(self, *events):
        """Returns the numbers folded. An integer is a turn of that number."""
        numbers = []
        for event in events:
            if isinstance(event, int | dict):
                fields = {"turn": event} if isinstance(event, int) else event
                event = validate_turn({"run_id": "r", "agent": "A", **fields})
            self.state, outputs = fold(self.state, event, self.policy)
            numbers += [step.number for step in outputs.steps]
            self.findings += outputs.findings
        return numbers

    @property
    def counts(self):
        summary = summarize(self.state, self.policy)
        return {
            "turns": summary.turns,
            "duplicates": summary.duplicates,
            "gaps": summary.gaps,
            "late": summary.late,
        }


def test_early_turns_wait_for_the_missing_one():
    run = Run()
    assert run.take(1, 3, 4) == [1]
    assert run.take(2) == [2, 3, 4]
    assert run.counts == {"turns": 4, "duplicates": 0, "gaps": 0, "late": 0}


def test_a_turn_that_waits_is_a_duplicate_only_of_itself():
    run = Run()
    run.take({"turn": 3, "agent": "first"}, {"turn": 3, "agent": "first"}, {"turn": 3, "agent": "second"}, 2)
    assert (sorted(run.state.seats), run.counts["duplicates"]) == (["A", "first", "second"], 1)


def test_unnumbered_turns_count_in_log_order_and_a_resend_counts_once():
    run = Run()
    assert run.take({"event_id": "a"}, {}, {"event_id": "a"}, {}) == [1, 2, 3]
    assert run.counts["duplicates"] == 1


def test_mixing_numbered_and_unnumbered_turns_loses_none():
    assert Run().take(1, 2, {}, 3, 4) == [1, 2, 3, 4, 5]
    assert Run().take({}, {}, 3) == [1, 2, 3]


def test_after_the_window_the_gap_is_recorded_and_a_straggler_fills_it_once():
    run = Run()
    run.take(1, 4, 9)
    assert run.take(Release(run_id="r", arrivals=2)) == [4]
    assert run.take(2, 2, 5) == [2, 5]
    assert run.counts == {"turns": 4, "duplicates": 1, "gaps": 1, "late": 1}


@pytest.mark.parametrize("limit", [{"reorder_turns": 2}, {"reorder_bytes": 80}])
def test_a_full_window_gives_up_on_the_oldest_gap(limit):
    run = Run(**limit)
    assert run.take(2, 3) == []
    assert run.take(4) == [2, 3, 4]
    assert run.counts["gaps"] == 1


def test_a_huge_gap_costs_nothing():
    run = Run()
    assert run.take(2**53, Release(run_id="r", arrivals=1)) == [2**53]
    assert run.counts["gaps"] == 2**53 - 1


def test_a_turn_of_another_system_is_refused_and_takes_no_place():
    run = Run()
    run.take(1)
    with pytest.raises(InvalidTurnError, match="belongs to 'default'"):
        run.take({"turn": 2, "system": "other"})
    assert run.take(2) == [2]


def test_rest_and_expiry_are_void_once_more_has_arrived():
    run = Run()
    run.take(*drifting("r", 14), Rest(run_id="r", arrivals=13), Expire(run_id="r", arrivals=13))
    assert len(run.state.open_findings) == 1
    run.take(Rest(run_id="r", arrivals=14))
    assert (run.state.phase, run.state.open_findings) == ("idle", [])
    run.take(Expire(run_id="r", arrivals=14))
    assert run.state is None


def test_a_run_that_resumes_drifting_reopens_its_finding_without_a_second():
    run, turns = Run(), drifting("r", 16)
    run.take(*turns[:14], Rest(run_id="r", arrivals=14), *turns[14:])
    assert len(run.findings) == 1
    assert run.state.open_findings == run.findings


def test_the_end_marker_ends_a_run_without_being_a_turn():
    run = Run()
    assert run.take(1, 3, {"end_of_run": True}, {"end_of_run": True}) == [1, 3]
    assert (run.state.phase, run.counts["duplicates"]) == ("ended", 0)


def test_the_chain_follows_content_and_not_spelling_or_delivery():
    def chain(*events):
        run = Run()
        run.take(*events)
        return run.state.chain

    plain = chain({"output": "x", "note": 1}, {})
    assert plain == chain({"note": 1, "output": "x", "event_id": "delivery:7"}, {})
    assert plain != chain({"output": "x", "note": 2}, {})


def test_a_number_that_an_unnumbered_turn_displaced_still_counts():
    run = Run()
    run.take(1, {}, 3, 2)
    assert run.counts == {"turns": 4, "duplicates": 0, "gaps": 0, "late": 0}
