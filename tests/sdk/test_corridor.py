import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftline import Belief, Client, CorridorSpec, DriftlineError, ResonanceCorridor, RunHalted

POLL = {"name": "tail_log", "arguments": {"job": 7}, "result": "empty"}


def poll(watch, times):
    return [watch.turn("operator", tool=POLL).route for _ in range(times)]


def rise(watch, steps):
    beliefs = ({"claim": "c", "confidence": 0.4 + step * 0.03, "evidence_ids": ["e"]} for step in steps)
    return [watch.turn("analyst", belief=belief, timestamp=1e9) for belief in beliefs]


def test_the_default_only_observes_even_under_a_policy_with_a_corridor(caplog):
    heard = []
    watch = ResonanceCorridor(policy={"corridor": {}}, on_finding=heard.append).watch()
    assert set(poll(watch, 70)) | {decision.route for decision in rise(watch, range(18))} == {"continue"}
    watch.check()
    assert [finding.kind for finding in heard] == ["loop", "corridor", "closure"]
    assert heard == watch.findings
    assert heard[0].message in caplog.text


def test_a_halt_is_for_the_kind_that_was_asked_for_and_it_lasts():
    watch = ResonanceCorridor(on_closure="halt").watch("r")
    assert set(poll(watch, 6)) == {"continue"}
    halt = next(decision for decision in rise(watch, range(18)) if decision.route == "halt")
    assert (halt.causes, halt.signals.turn) == (("closure",), watch.summary().closure_turn)
    assert watch.turn("a", output="All new.").reason == halt.reason
    with pytest.raises(RunHalted, match="halted run r: Confidence") as raised:
        watch.check()
    assert pickle.loads(pickle.dumps(raised.value)).decision.causes == ("closure",)


def test_a_route_is_given_whenever_its_cause_holds():
    watch = ResonanceCorridor(on_loop="reroute").watch()
    assert poll(watch, 5) == ["continue"] * 3 + ["reroute"] * 2
    assert watch.turn("operator", tool={"name": "restart", "result": "ok"}).route == "continue"
    assert poll(watch, 8)[-1] == "reroute"
    assert len(watch.findings) == 1


def test_the_strictest_route_wins_and_a_waiver_is_for_its_cause_alone():
    watch = ResonanceCorridor(CorridorSpec(max_steps=2, on_warning="reroute", on_violation="human")).watch()
    assert [watch.turn("a", semantic_drift=drift).route for drift in (0.1, 0.9)] == ["continue", "reroute"]
    decision = watch.turn("a", semantic_drift=0.9)
    assert (decision.route, decision.causes) == ("human", ("semantic_drift", "step_count"))
    assert "step count was 3 (limit 2)" in decision.reason
    watch.waive(["step_count"])
    assert [watch.turn("a", semantic_drift=drift).route for drift in (0.1, 0.9)] == ["continue", "reroute"]


def test_a_spec_joins_the_systems_own_policy(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text("systems: {shop: {loops: {polling_tools: {tail_log: 30}}}}")
    watch = ResonanceCorridor(CorridorSpec(max_steps=9), on_loop="halt", policy=path, system="shop").watch()
    assert poll(watch, 10) == ["continue"] * 9 + ["halt"]


def test_rewind_forgets_signals_but_not_what_was_spent(client, receiver):
    watch = ResonanceCorridor(on_loop="rewind", max_rewinds=1, client=client).watch()
    poll(watch, 1)
    watch.checkpoint()
    assert poll(watch, 3)[-1] == "rewind"
    assert watch.rewind()
    assert poll(watch, 3) == ["continue", "continue", "halt"]
    assert not watch.rewind()
    assert (watch.summary().turns, watch.summary().step_count) == (7, 7)
    assert client.flush()
    assert [turn.get("parent_turn") for turn in receiver.turns] == [None] * 4 + [1, None, None]


def test_a_run_saved_at_every_turn_gives_the_same_results():
    corridor = ResonanceCorridor(on_closure="halt")
    whole = resumed = corridor.watch()
    for step in range(14):
        resumed = corridor.restore(json.loads(json.dumps(resumed.save())))
        assert rise(resumed, [step])[0].reason == rise(whole, [step])[0].reason
    assert resumed.halted
    assert resumed.summary() == whole.summary()


def test_a_run_saved_by_another_fold_carries_on():
    corridor = ResonanceCorridor()
    watch = corridor.watch()
    poll(watch, 2)
    resumed = corridor.restore(watch.save() | {"fold_version": 0})
    assert (resumed.turn("a").signals.turn, resumed.errors) == (3, 0)
    with pytest.raises(DriftlineError, match="version"):
        corridor.restore(watch.save() | {"version": 2})


def test_a_named_run_is_published_without_numbers(client, receiver):
    assert poll(ResonanceCorridor(on_loop="halt", client=client).watch("r"), 4)[-1] == "halt"
    assert client.flush()
    assert {turn.get("turn") for turn in receiver.turns} == {None}
    assert len({turn["event_id"] for turn in receiver.turns}) == 4


def test_bad_values_and_a_failing_listener_are_counted_and_leave_no_gap():
    watch = ResonanceCorridor(on_loop="halt", on_finding=lambda _: 1 / 0).watch(task="Why?")
    assert watch.turn(None).signals is None
    assert watch.turn("a", tokens="many").route == "continue"
    assert watch.turn("a", end_of_run=True, turn=9).signals.turn == 2
    assert poll(watch, 8)[-1] == "halt"
    assert (watch.errors, watch.summary().turns, watch.summary().gaps) == (3, 10, 0)


def test_threads_can_share_a_watch():
    watch = ResonanceCorridor().watch()
    with ThreadPoolExecutor(8) as pool:
        numbers = pool.map(lambda index: watch.turn("a", output=str(index)).signals.turn, range(800))
    assert sorted(numbers) == list(range(1, 801))


@pytest.mark.parametrize(
    "settings", [{"on_loop": "stop"}, {"max_rewinds": -1}, {"spec": {}}, {"policy": "absent.yaml"}]
)
def test_a_setting_that_cannot_work_is_refused_at_once(settings):
    with pytest.raises(DriftlineError):
        ResonanceCorridor(**settings)


def test_semantic_drift_is_measured_in_time_to_act_on_it(client, receiver):
    spec = CorridorSpec(max_semantic_drift=0.7, on_warning="reroute")
    watch = ResonanceCorridor(spec, embeddings="auto", client=client).watch(task="Why is the database slow?")
    near = watch.turn("a", output="The database is slow because an index is missing.")
    far = watch.turn("a", output="Whisk three eggs with sugar and bake for an hour.")
    assert (near.route, far.route) == ("continue", "reroute")
    assert client.flush()
    assert receiver.turns[1]["semantic_drift"] == far.signals.semantic_drift


def test_tags_of_the_client_the_corridor_and_the_watch_outlast_a_save(receiver):
    with Client(receiver.url, tags={"release": "v1", "environment": "test"}) as client:
        watch = ResonanceCorridor(client=client, tags={"release": "v2"}).watch(tags={"user": 7})
        watch.turn("a")
        ResonanceCorridor(client=client).restore(watch.save()).turn("a")
    assert [turn["tags"] for turn in receiver.turns] == [
        {"release": "v2", "environment": "test", "user": "7"}
    ] * 2


def test_a_new_kind_changes_the_course_only_if_asked():
    policy = {"rules": [{"name": "refund", "when": 'turn.tool.name == "refund"', "severity": "critical"}]}
    decisions = [
        ResonanceCorridor(policy=policy, **routes).watch().turn("a", tool={"name": "refund"})
        for routes in ({"on_loop": "halt", "on_closure": "halt"}, {"on": {"rule": "human"}})
    ]
    assert [(each.route, each.findings[0].kind) for each in decisions] == [
        ("continue", "rule"),
        ("human", "rule"),
    ]
    with pytest.raises(DriftlineError, match=r"among .*rule.*, not 'rules'"):
        ResonanceCorridor(on={"rules": "halt"})


def test_the_belief_model_gives_closure_and_may_be_extended():
    class Review(Belief):
        approved: bool

    watch = ResonanceCorridor().watch()
    for step in range(14):
        said = {"claim": "It is safe", "evidence_ids": ["diff"], "stance": "support", "approved": True}
        watch.turn("ab"[step % 2], output=Review(confidence=0.4 + step * 0.03, **said))
    assert [finding.kind for finding in watch.findings] == ["closure"]
