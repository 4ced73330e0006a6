import pytest

from tests.gateway.spans import chat, document, invocation, span, tool
from tests.observer.order.pace import IDLE_S, Live, busy, found, requests
from tests.support.runs import call

EXPORT = ("c1", "export", {"job": 7})


def started(name="export", call_id="c1", **fields):
    return {"call_started": True, "tool": {"name": name, "id": call_id}, **fields}


def ended(name="export", call_id="c1", **fields):
    return {"tool": {"name": name, "id": call_id, "arguments": {}, "result": "done"}, **fields}


def traced(*spans, policy=None):
    return Live(policy).post(*requests(document(*spans))[0])


def test_a_started_call_hangs_with_no_further_input():
    live = Live().post(*busy([1]), started(agent="ops"))
    assert found(live.wait(590).summary) == []
    (finding,) = live.wait(25).summary.findings
    assert (finding.severity, finding.tool, live.summary.turns) == ("warning", "export", 1)
    assert finding.message == "ops called export on turn 2, and had no answer after 10 minutes."
    assert (live.wait(IDLE_S).published, live.state.phase) == ([finding], "idle")
    live.assert_replays()


def test_a_request_that_no_span_answers_hangs_also_after_a_restart():
    live = traced(chat(1, None, [EXPORT], agent="ops"), policy={"hang": {"after_s": 20}}).wait(10).restart()
    assert found(live.wait(30).summary) == [("hang", 1)]
    assert (found(live.wait(IDLE_S).summary), live.summary.turns) == ([("hang", 1)], 1)
    live.assert_replays()


def test_a_limit_beyond_the_idle_time_still_holds():
    live = traced(chat(1, None, [EXPORT]), policy={"hang": {"after_s": 2000}})
    assert found(live.wait(1900).summary) == []
    assert found(live.wait(200).summary) == [("hang", 1)]


@pytest.mark.parametrize("seconds", [500, 700, 2000])
@pytest.mark.parametrize("by_spans", [True, False])
def test_a_slow_tool_that_answers_is_no_hang(by_spans, seconds):
    asked, answer = [started()], [ended()]
    if by_spans:
        asked, answer = requests(
            document(chat(1, None, [EXPORT])), document(tool(9, "export", "ok", call="c1"))
        )
    live = Live().post(*asked).wait(seconds).post(*answer).wait(IDLE_S)
    assert (live.summary.status, live.summary.tool_calls, len(live.published)) == ("ok", 1, seconds > 600)


def test_of_parallel_calls_the_one_that_is_left_hangs():
    live = Live().post(started("read", "c1"), started("build", "c2")).wait(300).post(ended("read", "c1"))
    assert [each.tool for each in live.wait(320).summary.findings] == ["build"]


def test_of_a_delegation_it_is_the_inner_call_that_hangs():
    earlier = [chat(1, None, [("c0", "ask", {})], agent="lead", parent=8), tool(2, "ask", "no", call="c0")]
    outer = chat(3, None, [("c2", "ask", {})], agent="lead", parent=8)
    live = traced(*earlier, outer, chat(4, None, [EXPORT], agent="clerk", parent=7))
    assert [(each.agent, each.tool) for each in live.wait(620).summary.findings] == [("clerk", "export")]


def test_a_delegate_at_work_keeps_its_callers_call_alive():
    live = Live().post({"output": "I will delegate."}, started("task"))
    for n in range(5):
        live.wait(400).post(call("read", {"n": n}, f"page {n}", agent="helper"))
    assert found(live.summary) == []
    assert [each.tool for each in live.wait(620).summary.findings] == ["task"]


@pytest.mark.parametrize(
    "events",
    [
        [started(backfill=True)],
        [started(), {"end_of_run": True}],
        [started(), {"output": "That was refused, so I will stop here."}],
        [ended(), started()],
        [started(call_id=None), ended()],
    ],
)
def test_a_call_that_is_over_is_no_hang(events):
    assert Live().post(*events).wait(IDLE_S).published == []


@pytest.mark.parametrize(
    "after",
    [
        chat(2, "Billing here.", agent="billing", parent=7),
        invocation(8, "triage", start=0.1, end=2),
        span(9, parent=None, start=0.1),
    ],
    ids=["hand-off", "the agent's end", "the run's end"],
)
def test_a_request_that_was_passed_over_is_no_hang(after):
    request = chat(1, None, [("c1", "transfer_to_billing", {})], agent="triage", parent=8)
    assert traced(request, after).wait(IDLE_S).published == []


def test_a_processor_that_is_behind_finds_no_hang():
    live = Live().post(started()).wait(10)
    assert live.timers.due(5000, behind=True) == []
    assert [type(each).__name__ for each in live.timers.due(5010, behind=False)] == ["Overdue"]
