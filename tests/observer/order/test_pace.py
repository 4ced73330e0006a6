"""However slowly a trace arrives, and in whichever pieces, it ends as an audit of its file does."""

import itertools
import json
import random

import msgspec
import pytest

from driftline.events.outputs import Summary
from tests.gateway.spans import chat, document, invocation, span, tool
from tests.observer.order.pace import IDLE_S, Live, audit, counts, exactly, found, requests, verdict
from tests.support.command import invoke

ROOT, AGENT = 9000, 9001
RESULTS = {
    "stuck": lambda n: ({"job": 7}, "no new lines"),
    "moving": lambda n: ({"job": 7}, f"{n * 10}% done"),
    "denied": lambda n: ({"path": f"/srv/{'abcdefghijklm'[n]}"}, "Error: permission denied"),
    "busy": lambda n: ({"page": n}, f"page {n} of the manual"),
}


def trace(story, calls=8, tool_spans=True, call_ids=True, named=True):
    """In the order that they end. Only the agent's own span names it, unless `named`."""
    spans, results, place = [], None, {"parent": AGENT, "agent": "ops" if named else None}
    for n in range(1, calls + 1):
        arguments, result = RESULTS[story](n)
        spans.append(chat(2 * n, None, [(f"c{n}", "check", arguments)], results=results, tokens=10, **place))
        if tool_spans:
            call_id = f"c{n}" if call_ids else None
            spans.append(tool(2 * n + 1, "check", result, arguments=arguments, call=call_id, **place))
        results = {f"c{n}": result}
    last = 2 * calls + 2
    return [
        *spans,
        chat(last, "That is all I can do.", results=results, tokens=10, **place),
        invocation(AGENT, "ops", parent=ROOT, start=0.2, end=last + 1),
        span(ROOT, parent=None, start=0.1, end=last + 2),
    ]


def audited(*documents):
    whole = {"resourceSpans": [each["resourceSpans"][0] for each in documents]}
    (summary,) = audit(*requests(whole))
    return summary


def sent(documents, seconds_apart, restart=False):
    live = Live()
    for records in requests(*documents):
        live.post(*records).wait(seconds_apart)
        if restart:
            live.restart()
    return live.wait(10)


@pytest.mark.parametrize("seconds", [10, 70, 500])
@pytest.mark.parametrize("shape", [{"tool_spans": False}, {"call_ids": False, "named": False}], ids=str)
@pytest.mark.parametrize(("story", "kinds"), [("moving", []), ("denied", ["loop"]), ("stuck", ["loop"])])
def test_slow_tools_and_models_change_nothing(story, kinds, shape, seconds):
    documents = [document(each) for each in trace(story, calls=6, **shape)]
    live = sent(documents, seconds, restart=seconds == 70)
    assert exactly(live.summary) == exactly(audited(*documents))
    assert [finding.kind for finding in live.published] == kinds
    assert (live.summary.agents, live.summary.final) == (["ops"], True)


def test_a_loop_is_found_one_window_after_its_last_call():
    live = Live()
    for records in requests(*map(document, trace("stuck", named=False)[:8])):
        live.wait(15).post(*records)
    last_call = live.time
    assert live.wait(3).found_at["loop"] - last_call == 2


def test_a_long_run_gets_its_agents_name_at_the_end():
    spans = trace("stuck", calls=100, named=False)
    live = sent([document(*spans[at : at + 5]) for at in range(0, len(spans), 5)], 5)
    assert live.published[0].agent == "shop"
    assert exactly(live.summary) == exactly(audited(document(*spans)))
    assert live.summary.findings[0].message.startswith("ops called")


def test_two_services_with_batches_of_their_own_keep_their_order():
    """One checks while the other edits. In the order of arrival, the checks would be a loop."""
    batches = {}
    for n in range(1, 61):
        service, offset = ("front", 0) if n % 2 else ("back", 2.5)
        arguments, result = RESULTS["stuck" if n % 2 else "busy"](n)
        step = tool(n, "check" if n % 2 else "edit", result, arguments=arguments, agent="ops", end=n / 2 + 2)
        batches.setdefault(((n / 2 - offset) // 5 * 5 + 5 + offset, service), []).append(step)
    live, documents = Live(), []
    for (at, service), spans in sorted(batches.items()):
        documents.append(document(*spans, service=service))
        live.wait(at - live.time).post(*requests(documents[-1])[0])
    summary = live.wait(10).summary
    assert (summary.turns, verdict(summary)) == (60, verdict(audited(*documents)))
    later = [step.turn.span.end_ns for step in live.steps][6:]
    assert later == sorted(later)


def test_a_span_from_a_fast_clock_hides_nothing():
    ahead = document(tool(99, "list", "a", arguments={}, end=70), service="back")
    rest = document(*(tool(n, "tail", "empty", arguments={}) for n in range(1, 13)))
    summary = sent([ahead, rest], 3).summary
    assert (summary.turns, [each.kind for each in summary.findings]) == (13, ["loop"])


def test_an_execution_on_a_slow_clock_still_answers_its_request():
    asked = document(chat(70, None, [("c1", "stock", {})]))
    summary = sent([asked, document(tool(11, "stock", "4 left", call="c1"), service="back")], 20).summary
    assert (summary.turns, summary.tool_calls) == (1, 1)


def test_results_that_never_come_are_not_the_same():
    steps = [chat(n, None, [(f"c{n}", "status", {"id": 1})], agent="ops") for n in range(1, 9)]
    summary = sent(map(document, steps), 3).wait(IDLE_S).summary
    assert ([kind for kind, _ in found(summary)], summary.tool_calls) == (["hang"], 8)
    assert [each.cause for each in summary.blind] == ["hidden_calls"]


def test_an_agents_span_that_overtook_its_steps_is_taken_back():
    spans = [invocation(9, "front", "Done.", start=0.1, tokens=30), chat(2, "Done.", parent=9, tokens=30)]
    assert counts(sent(map(document, spans), 100).summary) == counts(audited(document(*spans)))


@pytest.mark.parametrize("retried", [True, False])
def test_a_failed_call_ends_the_run_only_if_no_step_follows(retried):
    failed = {"status": {"code": 2}, "parent": ROOT}
    spans = [chat(1, "Looking.", parent=ROOT), chat(2, **failed), *[chat(3, "Found.", parent=ROOT)] * retried]
    documents = [*map(document, spans), document(span(ROOT, parent=None, start=0.1, end=5))]
    summary = sent(documents, 200).summary
    assert exactly(summary) == exactly(audited(*documents))
    assert found(summary) == ([] if retried else [("failure", 1)])


@pytest.mark.parametrize("seed", range(60))
def test_any_batching_delay_and_repetition_ends_as_the_audit_does(seed):
    """In order, all is equal. Where requests overtake one another by minutes, counts and names still are."""
    chance = random.Random(seed)
    shape = {key: chance.random() < 0.6 for key in ("tool_spans", "call_ids", "named")}
    spans = trace(chance.choice(list(RESULTS)), **shape)
    cuts = sorted({0, len(spans), *chance.sample(range(len(spans)), chance.randint(1, len(spans)))})
    documents = [document(*spans[start:end]) for start, end in itertools.pairwise(cuts)]
    pauses, compared = [([0, 1, 5, 70, 400], exactly), ([0, 0.1], exactly), ([0, 5, 70], counts)][seed % 3]
    deliveries = requests(*documents)
    if seed % 3:
        chance.shuffle(deliveries)
    live = Live()
    for at, records in enumerate(deliveries):
        live.post(*records).wait(chance.choice(pauses))
        if chance.random() < 0.3:
            live.post(*chance.choice(deliveries[: at + 1]))
        if chance.random() < 0.2:
            live.restart()
    assert compared(live.wait(70).summary) == compared(audited(*documents))
    live.assert_replays()


def test_recorded_exports_end_as_their_audits_do(corpus):
    folder = corpus / "cases" / "spans"
    for case in map(json.loads, (folder / "index.jsonl").read_text().splitlines()):
        path, options = folder / case["file"], case.get("options", [])
        lines = invoke("audit", path, "--format", "json", *options).stdout.splitlines()
        expected = [verdict(msgspec.json.decode(line, type=Summary)) for line in lines]
        documents = map(json.loads, path.read_text().splitlines())
        deliveries = requests(*documents, run_from="conversation" if "conversation" in options else "trace")
        for seconds in (0, 15):
            live = Live()
            for at, records in enumerate(deliveries):
                live.post(*records).wait(seconds)
                if at == len(deliveries) // 2:
                    live.restart()
            assert list(map(verdict, live.wait(IDLE_S).summaries)) == expected, (path.name, seconds)


def logged(records):
    """A step's records as they are when its content travels as log records."""
    for record in records:
        if "tokens" in record:
            bare = {key: value for key, value in record.items() if key not in ("tool", "output")}
            yield "span", bare | {"content": "missing", "span": {**record["span"], "call_id": None}}
        if record["span"]["role"] in ("model", "result"):
            place = {**record["span"], "logged": True, "ancestors": [], "start_ns": record["span"]["end_ns"]}
            yield "log", record | {"event_id": f"{record['event_id']}:log", "tokens": None, "span": place}
        else:
            yield "span", record


@pytest.mark.parametrize("seconds", [1, 5, 100])
@pytest.mark.parametrize("first", ["span", "log"])
def test_a_steps_span_and_its_log_records_are_one_turn_whichever_comes_first(first, seconds):
    documents, live = [document(each) for each in trace("stuck", tool_spans=False)], Live()
    for records in requests(*documents):
        halves = list(logged(records))
        live.post(*(each for kind, each in halves if kind == first)).wait(seconds)
        live.post(*(each for kind, each in halves if kind != first)).wait(seconds)
    assert verdict(live.wait(10).summary) == verdict(audited(*documents))


def test_a_pause_is_no_failure_once_the_run_goes_on():
    written = '<tool_call>{"name": "search", "arguments": {"q": "refund"}}</tool_call>'
    live = Live().post({"output": written}).wait(IDLE_S)
    assert found(live.summary) == [("failure", 1)]
    assert live.post({"output": "The refund went out on Monday."}).summary.findings == []
