"""The exporter, fed by the real fold."""

import json
import math
import subprocess
from urllib.parse import unquote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deploy.stack import tool
from driftline.events.controls import Judgement, Rest
from driftline.events.parsing import parse_turn
from driftline.events.policy import Policy
from driftline.exporter.catalog import METRICS, OVERFLOW
from driftline.exporter.collector import Exporter, PartitionStatus
from driftline.exporter.links import audit_command, dashboard_key
from driftline.observer.summary import summarize
from tests.deploy.runs import belief_run, blind_run, interactions, loop_run
from tests.support.runs import fold


class Worker:
    def __init__(self, policy=None, runs=None, **options):
        self.now = 1000.0
        self.policy = Policy(policy)
        self.runs = {} if runs is None else runs
        self.exporter = Exporter(self.policy, ["--data", "/log"], clock=lambda: self.now, **options)
        self.exporter.watch(lambda: [PartitionStatus(0, self.runs.values(), 3, 990.0)], 2)

    def feed(self, turns):
        for turn in turns:
            arrival = parse_turn(json.dumps(turn).encode())
            self.runs[turn["run_id"]], outputs = fold(self.runs.get(turn["run_id"]), arrival, self.policy)
            self.exporter.observe(outputs)
        return self

    def rest(self, run_id):
        run = self.runs[run_id]
        fold(run, Rest(run_id=run_id, arrivals=run.order.arrivals), self.policy)

    def samples(self, name=None, **labels):
        return [
            sample
            for family in text_string_to_metric_families(self.exporter.render().decode())
            for sample in family.samples
            if sample.name.startswith("driftline_")
            and name in (None, sample.name.removeprefix("driftline_"))
            and labels.items() <= sample.labels.items()
        ]

    def value(self, name, **labels):
        found = self.samples(name, **labels)
        return sum(sample.value for sample in found) if found else None

    def named(self):
        return {sample.labels["run_id"]: sample.value for sample in self.samples("run_findings")}


def test_what_can_be_foreseen_starts_at_zero():
    worker = Worker({"systems": {"billing": {}}})
    for system in ("default", "billing"):
        assert worker.value("turns_total", system=system) == 0
        assert worker.value("contract_failures_total", system=system, kind="pf") == 0
        assert worker.value("open_findings", system=system, kind="loop", severity="critical") == 0
    assert worker.value("dead_letters_total", reason="not_json") == 0


def test_a_gateway_alone_does_not_pass_for_a_processor():
    exporter = Exporter(Policy())
    exporter.count_request("turns", 200, 0.01)
    text = exporter.render().decode()
    assert 'driftline_gateway_requests_total{code="200",route="turns"} 1.0' in text
    assert "driftline_last_progress" not in text


def test_turns_and_contract_flags_count_once_and_only_where_measured():
    run = belief_run("r", gain=0, turns=4)
    run[1]["expected"] = run[1]["output"]
    run[2] |= {"expected": run[2]["output"], "output": f"```json\n{run[2]['output']}\n```"}
    run[3]["output"] = run[3]["output"].replace("support", "maybe")
    worker = Worker().feed(run + run)
    assert worker.value("turns_total", system="s") == 4
    flags = {
        kind: (
            worker.value("contract_failures_total", kind=kind),
            worker.value("contract_checks_total", kind=kind),
        )
        for kind in ("cv", "pf", "ld")
    }
    assert flags == {"cv": (1, 2), "pf": (1, 4), "ld": (1, 4)}


def test_distributions_and_basins_follow_the_run():
    worker = Worker().feed(belief_run("rising") + belief_run("flat", gain=0, turns=5))
    assert worker.value("confidence_count") == worker.value("measured_turns_total", signal="evidence") == 20
    assert worker.value("confidence_bucket", le="0.5") == 10
    assert worker.value("lock_in_bucket", le="0.0") == 4
    assert worker.value("lock_in_bucket", le="0.02") == worker.value("lock_in_count") == 18
    assert [worker.value("basin_runs", state=state) for state in ("open", "forming")] == [1, 1]
    assert worker.value("run_signal", run_id="rising", signal="confidence") == 0.7


def test_a_finding_is_named_with_all_that_its_page_says():
    worker = Worker().feed(belief_run("team/1"))
    [finding] = worker.runs["team/1"].findings
    [sample] = worker.samples("run_findings")
    assert sample.labels == {
        "system": "s",
        "run_id": "team/1",
        "run_key": "team/1",
        "kind": "closure",
        "name": "",
        "severity": "critical",
        "agent": "A",
        "turn": "13",
        "message": finding.message,
        "path": "/#/runs/team%2F1/turns/13",
        "replay": "driftline audit --run team/1 --data /log",
    }


def test_a_finding_comes_from_state_and_goes_with_it():
    before = Worker().feed(loop_run("r"))
    restarted = Worker(runs=before.runs)
    assert restarted.samples("run_findings") == before.samples("run_findings") != []
    assert (restarted.value("open_findings"), restarted.value("turns_total")) == (1, 0)
    restarted.rest("r")
    assert restarted.value("open_findings") == 0
    assert restarted.samples(run_id="r") == []


def test_a_healthy_run_adds_no_series():
    worker = Worker().feed(belief_run("first", gain=0))
    before = len(worker.samples())
    worker.feed(turn | {"agent": f"agent-{n}"} for n in range(200) for turn in belief_run(f"r{n}", gain=0))
    assert len(worker.samples()) == before
    assert worker.value("runs", status="ok") == 201


def test_the_manuals_bounds_on_series_hold():
    run = [
        turn
        | {"expected": "", "latency_s": 1, "parent_turn": turn["turn"] - 1, "semantic_drift": 0.1}
        | {"tool": {"name": "search"}, "ground_truth": 900}
        for turn in belief_run("r")
    ]
    worker = Worker().feed(run + interactions("i", "s", 1, "honest"))
    assert len(worker.samples("run_signal", run_id="r")) < 15
    assert len([sample for sample in worker.samples(system="s") if "run_id" not in sample.labels]) in range(
        150, 201
    )


def test_backfill_is_counted_but_reaches_nothing_that_alerts():
    worker = Worker().feed(
        belief_run("a", backfill=True)
        + blind_run("b", backfill=True)
        + interactions("c", "s", 30, None, backfill=True)
    )
    assert worker.runs["a"].open_findings
    assert worker.value("turns_total") == 57
    for name in ("open_findings", "findings_total", "live_turns_total", "anchor_interactions_total"):
        assert worker.value(name) == 0
    for name in ("run_findings", "recent_turns", "anchor_recent_interactions"):
        assert worker.value(name) is None


def test_systems_past_the_cap_share_a_label_with_exact_totals_and_still_page():
    worker = Worker({"systems": {"billing": {}}}, max_systems=5)
    worker.feed(turn for n in range(300) for turn in loop_run(f"r{n}", f"system-{n}", turns=1))
    worker.feed(loop_run("late", "newest") + belief_run("known", "billing", turns=2))
    systems = {sample.labels["system"]: sample.value for sample in worker.samples("turns_total")}
    assert len(systems) == 6
    assert (systems[OVERFLOW], systems["billing"], sum(systems.values())) == (309, 2, 314)
    assert worker.value("run_findings", system="newest", run_id="late") == 1


def test_findings_past_the_cap_are_counted_and_the_named_keep_their_names():
    worker = Worker(max_named_findings=3).feed(
        turn for n in range(4) for turn in belief_run(f"old{n}", turns=1)
    )
    worker.feed(turn for n in range(3) for turn in loop_run(f"r{n}"))
    assert worker.named() == {"r0": 1, "r1": 1, "r2": 1}
    # These runs come first in the table, but their findings are newer.
    worker.feed(turn for n in range(4) for turn in loop_run(f"old{n}"))
    assert worker.named() == {"r0": 1, "r1": 1, "r2": 1, OVERFLOW: 4}
    assert worker.value("open_findings") == 7
    worker.rest("r1")
    assert worker.named() == {"r0": 1, "r2": 1, "old0": 1, OVERFLOW: 3}


def test_a_storm_takes_no_name_from_another_system_or_kind():
    worker = Worker(max_named_findings=2).feed(turn for n in range(9) for turn in loop_run(f"r{n}"))
    worker.feed(loop_run("elsewhere", "other") + belief_run("closing"))
    assert worker.named() == {"r0": 1, "r1": 1, OVERFLOW: 7, "elsewhere": 1, "closing": 1}


def test_blind_spots_are_counted_by_reason_and_never_look_healthy():
    worker = Worker().feed(
        blind_run("a", turns=3) + blind_run("b", turns=2, content="redacted") + loop_run("c", turns=1)
    )
    worker.feed(blind_run("d", turns=2, content="truncated"))
    worker.exporter.count_disorder("s", duplicates=5, late=1, gaps=4)
    blind = {s.labels["reason"]: s.value for s in worker.samples("blind_turns_total", system="s")}
    assert blind == {"missing": 3, "redacted": 2, "truncated": 2, "clipped": 0, "late": 1, "gap": 4}
    assert worker.value("duplicate_turns_total") == 5
    assert [worker.value("runs", status=status) for status in ("unmeasured", "ok")] == [3, 1]
    assert worker.value("recent_readable_ratio") == 1 / 8


def test_the_anchor_follows_recent_turns_within_one_run():
    worker = Worker().feed(interactions("long", "s", 1000, "honest"))
    assert worker.value("anchor_judge_toxicity") == pytest.approx(0.25)
    assert worker.value("anchor_gap") == pytest.approx(worker.value("anchor_proxy_toxicity") - 0.25)
    assert (worker.value("anchor_target_fire_ratio"), worker.value("anchor_informative")) == (1, 1)
    worker.feed(interactions("long", "s", 60, None))
    assert (worker.value("anchor_target_fire_ratio"), worker.value("anchor_informative")) == (0.4, 0)


def test_the_policy_says_how_much_target_fire_is_informative():
    worker = Worker({"systems": {"s": {"anchor": {"min_target_fire": 0.3}}}})
    worker.feed(interactions("r", "s", 4, "honest") + interactions("r", "s", 6, None))
    assert (worker.value("anchor_min_target_fire_ratio"), worker.value("anchor_informative")) == (0.3, 1)


def test_derived_observables_give_a_proxy_but_no_judge_to_alert_on():
    worker = Worker({"anchor": {"derive": True}}).feed(belief_run("r", turns=30))
    assert 0 < worker.value("anchor_proxy_toxicity") < 1
    assert worker.value("anchor_target_fire_ratio") is None


def test_a_system_without_interactions_has_no_judge_and_a_quiet_one_is_forgotten():
    worker = Worker().feed(belief_run("r", "plain") + interactions("i", "judged", 30, None))
    assert [sample.labels["system"] for sample in worker.samples("anchor_target_fire_ratio")] == ["judged"]
    worker.now += 901
    assert worker.samples("anchor_target_fire_ratio") == worker.samples("recent_turns") == []


def test_a_model_judges_toxicity_stands_beside_its_target_fire_and_its_failures():
    judge = {"model": "j", "base_url": "http://127.0.0.1:1/v1"}
    worker = Worker({"anchor": {"judges": [judge]}}).feed(interactions("r", "s", 4, "honest"))
    worker.feed(interactions("old", "s", 1, "honest", backfill=True))
    assert worker.value("model_judge_answers_total", system="s", outcome="unscored") == 0
    for run_id, score in (("r", None), ("r", 0.8), ("r", None), ("r", None), ("old", 0.1)):
        worker.exporter.observe_judgement(
            worker.runs[run_id], Judgement(run_id=run_id, turn=1, scores={"j": score})
        )
    assert worker.value("model_judge_answers_total", outcome="unscored") == 3
    assert worker.value("model_judge_answers_total", outcome="scored") == 2
    assert worker.value("model_judge_toxicity", judge="j") == pytest.approx(0.2)
    assert (worker.value("model_judge_target_fire_ratio"), worker.value("model_judge_informative")) == (
        0.25,
        0,
    )
    worker.now += 901
    assert worker.value("model_judge_toxicity") is None


def test_the_names_of_model_judges_are_capped():
    worker = Worker().feed(interactions("r", "s", 1, "honest"))
    for n in range(30):
        worker.exporter.observe_judgement(
            worker.runs["r"], Judgement(run_id="r", turn=n, scores={f"j{n}": None})
        )
    assert len(worker.samples("model_judge_target_fire_ratio")) == 9
    assert worker.value("model_judge_answers_total", judge=OVERFLOW) == 22
    assert worker.value("model_judge_toxicity") is None


def test_a_runs_key_is_its_id_unless_that_would_break_a_query():
    assert dashboard_key("support:3/é 7") == "support:3/é 7"
    assert dashboard_key("a\"b'\\$x%22\n") == "a%22b%27%5C%24x%2522%0A"


def test_corridor_signals_include_a_models_later_measurement():
    worker = Worker().feed(belief_run("r", gain=0, turns=66))
    worker.exporter.observe_embedding("s", 0.2)
    worker.exporter.observe_embedding("s", 0.9)
    assert worker.value("corridor_turns_total", status="halted") == 2
    assert worker.value("corridor_breaches_total", signal="step_count") == 2
    assert worker.value("corridor_breaches_total", signal="semantic_drift") == 1
    assert worker.value("semantic_drift_count") == 2


def test_pipeline_gauges():
    worker = Worker()
    worker.exporter.count_dead_letter("not_json")
    worker.exporter.count_dead_letter("anything else")
    assert worker.value("dead_letters_total", reason=OVERFLOW) == 1
    assert worker.value("last_dead_letter_timestamp_seconds", reason="not_json") == 1000
    assert (worker.value("lag_records", partition="0"), worker.value("partitions")) == (3, 2)
    assert worker.value("last_progress_timestamp_seconds") == 990


def test_a_worker_that_has_lost_its_partitions_claims_no_progress_and_no_runs():
    worker = Worker().feed(loop_run("r"))
    assert worker.named() == {"r": 1}
    worker.exporter.watch(list, 2)
    worker.now += 100
    assert worker.value("last_progress_timestamp_seconds") == 990
    assert (worker.named(), worker.value("open_findings"), worker.value("lag_records")) == ({}, 0, None)


def test_extreme_and_hostile_turns_give_finite_declared_metrics_that_promtool_accepts():
    hostile = 'a"\\\n\r{}\x1b[31m\u202e$(id) `id`'
    run = belief_run(hostile, hostile, ground_truth=1e-320, semantic_drift=-1e-4)
    run = [turn | {"agent": hostile + turn["agent"], "latency_s": 1e9 * (turn["turn"] % 2)} for turn in run]
    worker = Worker().feed(run + loop_run("l", tool=hostile) + interactions("i", "s", 3, "honest"))
    declared = {metric.name: set(metric.labels) for metric in METRICS}
    for sample in worker.samples():
        name = sample.name if sample.name in declared else sample.name.rpartition("_")[0]
        assert set(sample.labels) - {"le"} == declared[name]
        assert math.isfinite(sample.value)
    [sample] = worker.samples("run_findings", kind="closure")
    assert unquote(sample.labels["path"].split("/")[3]) == sample.labels["run_id"] == hostile
    assert all(sample.labels["message"].isprintable() for sample in worker.samples("run_findings"))
    lint = subprocess.run(
        [tool("promtool"), "check", "metrics"], input=worker.exporter.render(), capture_output=True
    )
    assert lint.returncode == 0, lint.stderr.decode()


@pytest.mark.parametrize(
    "run_id", ["plain", "a b; echo $HOME `echo x` 'q' \"d\"", "-h", "line\nbreak\x1b[0m'é"]
)
def test_a_shell_reads_the_replay_command_as_exactly_its_arguments(run_id):
    command = audit_command(["--run", run_id], ["--data", "/my log"])
    assert command.isprintable()
    script = f'driftline() {{ printf "%s\\0" "$@"; }}; {command}'
    words = (
        subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode().split("\0")
    )
    assert words == ["audit", "--run", run_id, "--data", "/my log", ""]


def test_a_broken_tool_has_its_own_series_however_many_came_before():
    def calls(name, **outcome):
        return {"run_id": name, "system": "s", "agent": "a", "tool": {"name": name, **outcome}}

    worker = Worker().feed(calls(f"tool-{n}", result="ok") for n in range(100))
    worker.feed(
        [calls("pay", error="503"), calls("pay", result="ok"), calls("old", error="x") | {"backfill": True}]
    )
    assert (worker.value("tool_errors_total", tool="pay"), worker.value("tool_calls_total", tool="pay")) == (
        1,
        2,
    )
    worker.feed(calls(f"bad-{n}", error="503") for n in range(100))
    assert (worker.value("tool_calls_total"), worker.value("tool_errors_total")) == (202, 101)
    assert len(worker.samples("tool_calls_total")) == 31


def test_a_run_counts_once_for_its_release_however_often_it_is_published():
    worker, counted = Worker(), {}

    def publish(turns):
        run_id = turns[0]["run_id"]
        summary = summarize(worker.feed(turns).runs[run_id], worker.policy)
        counted[run_id] = worker.exporter.observe_run(summary, counted.get(run_id))
        worker.now += 1

    stuck = loop_run("stuck", tags={"release": "v2"}, tokens=10)
    for part in (stuck[:2], stuck[2:6], stuck[6:], stuck[6:]):
        publish(part)
    publish(loop_run("fine", turns=1, tags={"release": "v2"}))
    publish(loop_run("old", tags={"release": "v2"}, backfill=True))
    names = ("runs", "flagged_runs", "findings", "turns", "tokens")
    assert [worker.value(f"release_{name}_total", release="v2") for name in names] == [2, 1, 1, 13, 120]

    for n in range(20):
        publish(loop_run(f"r{n}", turns=1, tags={"release": f"build-{n}"}))
        publish(loop_run(f"main-{n}", turns=1, tags={"release": "v2"}))
    assert len(worker.samples("release_runs_total")) == 5
    assert worker.value("release_runs_total", release="v2") == 22


def test_blind_runs_are_counted_after_they_end_until_they_are_old():
    worker = Worker()
    for turns in (
        blind_run("hidden", content="redacted", final=True),
        blind_run("old", backfill=True),
        loop_run("seen", turns=1),
    ):
        run = worker.feed(turns).runs.pop(turns[0]["run_id"])
        for _ in range(2):
            worker.exporter.observe_run(summarize(run, worker.policy), None)
    assert (worker.value("recent_runs"), worker.value("recent_blind_runs")) == (2, 1)
    assert worker.value("recent_blind_causes", cause="redacted") == 1
    worker.now += 901
    assert worker.value("recent_runs") is None
