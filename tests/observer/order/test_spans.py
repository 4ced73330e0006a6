"""What needs several spans, which may come in any order and in separate requests."""

import itertools

import msgspec
import pytest

from tests.gateway.spans import Run, chat, confidence, invocation, span, tool

STOCK = ("c1", "stock", {"sku": "A7"})


def apart(spans, policy=None):
    run = Run(policy)
    for each in spans:
        run.send(each)
    return run


def calls(run):
    return [(turn.tool.name, turn.tool.result) if turn.tool else turn.output for turn in run.turns]


def test_a_request_and_its_execution_are_one_turn_in_any_order():
    spans = [
        chat(1, "Checking.", [STOCK], parent=9, tokens=5),
        tool(2, "stock", "4 left", call="c1", parent=9),
        chat(3, "Four.", results={"c1": "4 left"}, parent=9, tokens=7),
        invocation(9, "buyer", "Four.", parent=None, start=0.1, tokens=12),
    ]
    for order in itertools.permutations(spans):
        run = apart(order).wait()
        assert calls(run) == [("stock", "4 left"), "Four."]
        first, summary = run.turns[0], run.summary
        assert (first.output, first.tool.arguments, first.latency_s) == ("Checking.", STOCK[2], 1)
        assert (summary.agents, summary.tokens, summary.final, summary.late) == (["buyer"], 12, True, 0)


def test_parallel_calls_keep_the_models_order():
    requests = [("a", "get", {"n": 1}), ("b", "get", {"n": 2})]
    run = apart([chat(1, None, requests), tool(2, "get", "two", call="b"), tool(3, "get", "one", call="a")])
    assert calls(run.wait()) == [("get", "one"), ("get", "two")]


@pytest.mark.parametrize("call", ["c1", None])
def test_a_reused_or_absent_call_id_still_pairs_each_request_once(call):
    spans = [
        each for n in (1, 3, 5) for each in (chat(n, None, [STOCK]), tool(n + 1, "stock", str(n), call=call))
    ]
    assert calls(Run().send(*spans).wait()) == [("stock", "1"), ("stock", "3"), ("stock", "5")]


def test_a_request_waits_for_the_next_batch_and_holds_nobody_up():
    run = Run().send(chat(1, None, [STOCK], agent="buyer"), chat(2, "Meanwhile.", agent="clerk")).wait(3)
    assert calls(run) == ["Meanwhile."]
    summary = run.send(tool(6, "stock", "4 left", call="c1")).finish()
    assert calls(run) == ["Meanwhile.", ("stock", "4 left")]
    assert (summary.late, summary.agents) == (0, ["clerk", "buyer"])


def test_an_execution_after_its_request_has_left_is_one_call_and_still_evidence():
    run = Run().send(chat(1, confidence(0.5), [STOCK]))
    assert (run.finish().turns, calls(run)) == (1, [("stock", None)])
    summary = run.send(tool(50, "stock", "4 left", call="c1"), chat(51, confidence(0.9))).finish()
    assert (summary.turns, summary.tool_calls, summary.constraint_growth) == (2, 1, 1)


def test_a_run_whose_tools_have_spans_waits_for_a_slow_one():
    run = Run().send(tool(1, "list", "a"), chat(2, None, [STOCK])).wait(20)
    run.send(tool(45, "stock", "4 left", call="c1")).finish()
    assert calls(run) == [("list", "a"), ("stock", "4 left")]


@pytest.mark.parametrize(("progress", "findings"), [(True, []), (False, ["loop"])])
def test_without_tool_spans_results_come_from_the_next_steps_input(progress, findings):
    run = Run()
    for n in range(1, 14):
        results = {f"c{n - 1}": f"{n * 7 if progress else 0}%"}
        run.send(chat(n, None, [(f"c{n}", "status", {"id": 1})], results=results)).wait()
    assert [finding.kind for finding in run.summary.findings] == findings
    assert run.finish().tool_calls == 13


def test_an_agent_without_steps_is_a_turn():
    summary = Run().send(invocation(1, "remote", confidence(0.6), tokens=9)).wait().summary
    assert (summary.turns, summary.agents, summary.confidence, summary.tokens) == (1, ["remote"], 0.6, 9)


def test_an_agent_is_no_turn_when_its_steps_left_long_ago():
    run = Run()
    for number in range(1, 100):
        run.send(chat(number, f"step {number}", parent=500, tokens=1)).wait()
    assert run.summary.agents == ["shop"]
    summary = run.send(invocation(500, "buyer", "done", start=0.1, tokens=99)).finish()
    assert (summary.turns, summary.tokens, summary.agents) == (99, 99, ["buyer"])


def test_time_places_a_step_whose_link_to_its_agent_was_never_sent():
    run = apart([chat(2, "a", parent=77), invocation(9, "buyer", "a", start=1)]).wait()
    assert [turn.agent for turn in run.turns] == ["buyer"]


def test_an_agent_beside_another_is_neither_swallowed_nor_takes_its_steps():
    run = apart(
        [
            chat(2, "mine", parent=8),
            chat(3, "stray", parent=77),
            invocation(8, "buyer", start=1, end=4),
        ]
    )
    run.finish()
    assert [turn.agent for turn in run.turns] == ["buyer", "shop"]
    run = apart(
        [chat(2, "a", parent=8), invocation(8, "buyer", start=1), invocation(9, "remote", "b", start=0.5)]
    )
    assert run.finish().agents == ["buyer", "remote"]


def test_a_step_waits_for_its_name_only_in_a_run_that_names_its_agents_late():
    run = (
        Run().send(chat(1, "a", parent=2), invocation(2, "buyer", start=0.1), chat(3, "b", parent=4)).wait(2)
    )
    run.send(invocation(4, "clerk", start=2.1)).wait()
    assert [turn.agent for turn in run.turns] == ["buyer", "clerk"]
    assert run.send(chat(5, "c", parent=6)).wait(4).summary.agents == ["buyer", "clerk", "shop"]


@pytest.mark.parametrize(("inner", "outer"), [("a", "a"), (None, "a"), ("a", None)])
def test_nested_spans_of_one_model_call_are_one_turn(inner, outer):
    spans = [
        chat(1, inner, parent=2, tokens=5),
        chat(2, None, parent=3, start=0.4),
        chat(3, outer, start=0.3, tokens=5),
    ]
    for order in itertools.permutations(spans):
        run = apart(order)
        assert (run.finish().tokens, calls(run)) == (5, ["a"])


def test_a_wrapper_that_comes_after_its_step_has_left_is_not_late():
    summary = Run().send(chat(1, "a", parent=2)).wait().send(chat(2, "a", start=0.1, end=1)).finish()
    assert (summary.turns, summary.late) == (1, 0)


def test_a_model_step_beneath_a_tool_is_not_an_echo():
    spans = [
        chat(2, "inner", parent=3),
        tool(3, "ask", "inner", parent=4, start=1),
        chat(4, "outer", start=0.1),
    ]
    assert Run().send(*spans).finish().turns == 3


def test_a_trace_that_crosses_services_is_one_run():
    run = Run().send(invocation(9, "front", parent=None, start=0.1), service="front").wait(2)
    summary = run.send(chat(1, "a", parent=77, agent="buyer"), service="back").finish()
    assert (summary.system, summary.agents, summary.late, summary.final) == ("front", ["buyer"], 0, True)


def test_the_root_ends_the_run_unless_steps_outlive_it():
    run = Run().send(chat(1, "a", parent=2), span(2, parent=None)).wait()
    assert run.summary.final
    assert not run.send(chat(3, "b", parent=2)).finish().final


def test_a_burst_larger_than_the_window_loses_nothing_and_state_stays_small():
    run = Run({"lifecycle": {"reorder_bytes": 20_000}})
    for n in range(1, 300, 2):
        run.send(chat(n, None, [(f"c{n}", "get", {"n": n})]), tool(n + 1, "get", f"{n} " * 200, call=f"c{n}"))
        assert len(msgspec.msgpack.encode(run.state.order.span_window)) < 50_000
    summary = run.finish()
    assert (summary.turns, summary.tool_calls, summary.late) == (150, 150, 0)
    assert all(turn.tool.result for turn in run.turns)


def test_spans_that_are_their_own_ancestors_do_no_harm():
    spans = [chat(1, "a", parent=1), invocation(2, "x", "b", parent=3), span(3, parent=2)]
    assert Run().send(*spans).finish().turns >= 1


def test_an_agents_span_beside_its_own_steps_is_no_turn():
    spans = [
        chat(1, "a", agent="buyer", parent=3),
        invocation(2, "buyer", parent=3, start=0.1),
        span(3, parent=None),
    ]
    assert Run().send(*spans).finish().turns == 1


def lost(number, **place):
    return chat(number, agent="buyer", tokens=5, droppedAttributesCount=9, **place)


@pytest.mark.parametrize("windows", [0, 3])
def test_a_step_that_lost_its_output_joins_the_tool_that_ran_next(windows):
    run = Run().send(tool(1, "list", "a", agent="buyer"))
    for n in range(2, 14, 2):
        run.send(lost(n)).wait(windows).send(tool(n + 1, "tail", "empty", call=f"c{n}", agent="buyer"))
    summary = run.send(lost(14)).finish()
    assert calls(run) == [("list", "a"), *[("tail", "empty")] * 6, None]
    assert [step.reading.readable for step in run.steps] == [True] * 7 + [False]
    assert (summary.tokens, summary.pf_rate, summary.late) == (35, None, 0)
    assert [finding.kind for finding in summary.findings] == ["loop"]


def test_a_step_that_lost_its_output_takes_no_tool_of_another_step():
    spans = [lost(1), tool(2, "a", "1", agent="clerk"), chat(3, "Hm.", agent="buyer")]
    run = Run().send(*spans, tool(4, "b", "2", agent="buyer")).wait()
    assert calls(run) == [("a", "1"), None, "Hm.", ("b", "2")]


@pytest.mark.parametrize(
    ("result", "error"), [("Error: stock is not a valid tool", True), ("No error", None)]
)
def test_an_error_that_shows_only_in_the_next_prompt_is_one(result, error):
    run = Run().send(chat(1, None, [STOCK]), chat(2, "Sorry.", results={"c1": result})).wait()
    assert (run.turns[0].tool.error, run.steps[0].reading.activity.failed) == (error, bool(error))


def test_a_call_counts_while_it_waits_for_its_result():
    run = Run().send(chat(1, None, [STOCK], agent="buyer", tokens=5)).wait()
    waiting = run.summary
    assert (run.steps, waiting.status, waiting.agents) == ([], "ok", ["buyer"])
    assert (waiting.turns, waiting.tool_calls, waiting.tokens) == (1, 1, 5)
    done = run.send(tool(900, "stock", "4 left", call="c1")).wait().summary
    assert (calls(run), done.turns, done.tool_calls, done.tokens) == ([("stock", "4 left")], 1, 1, 5)


def test_a_tool_takes_the_name_of_the_step_beside_it_without_waiting():
    run = Run().send(
        invocation(1, "lead", "Go."), chat(2, "Hm.", agent="buyer", parent=9), tool(3, "ls", parent=9)
    )
    assert [turn.agent for turn in run.wait().turns] == ["lead", "buyer", "buyer"]


def test_overlapping_windows_of_a_busy_run_do_not_use_up_a_requests_wait():
    run = Run().send(chat(1, None, [STOCK], agent="buyer"))
    for n in range(2, 12):
        run.send(chat(n, f"Item {n}.", agent="clerk"))
    for arrivals in range(1, 12):
        run.release(arrivals)
    run.send(tool(12, "stock", "4 left", call="c1")).finish()
    assert calls(run)[-1] == ("stock", "4 left")
