"""What records carry whatever their dialect, and how log records and second instrumentors join."""

import json

import pytest

from driftline.formats.spans.mapping import Mapper
from tests.formats.samples import lines, read
from tests.gateway.spans import TRACE, Run, chat, document, log, logged_loop, span, turns_from_json


def test_tags_come_from_the_resource_the_span_and_its_ancestors():
    resource = {"service.version": "v2", "deployment.environment.name": "live", "driftline.tag.plan": "free"}
    spans = (
        chat(1, "a", parent=2, extra={"driftline.tag.plan": "gold"}),
        span(2, {"user.id": 17}, parent=None),
    )
    step, root = turns_from_json(document(*spans, resource=resource))
    assert step["tags"] == {"release": "v2", "environment": "live", "user": "17", "plan": "gold"}
    assert root["tags"]["user"] == "17"


@pytest.mark.parametrize(
    "usage",
    [
        {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.cache_read.input_tokens": 60},
        {"gen_ai.usage.input_tokens": 40, "gen_ai.usage.cache_read_input_tokens": 60},
        {"llm.token_count.prompt": 100, "llm.token_count.prompt_details.cache_read": 60},
    ],
)
def test_input_includes_what_was_cached(usage):
    (step,) = turns_from_json(document(chat(1, "a", extra=usage | {"llm.cost.total": 0.25})))
    assert step["tokens"] == {"input": 100, "output": 0, "cache_read": 60, "cache_write": 0}
    assert step["cost_usd"] == 0.25


def test_a_step_that_begins_a_request_carries_the_history_and_its_calls_one_step_id():
    history = [
        {"role": "tool", "content": "customer C-2041"},
        {"role": "assistant", "content": "Found."},
        {"role": "user", "content": "Refund her."},
    ]
    given = {"gen_ai.input.messages": json.dumps(history), "gen_ai.system_instructions": "Shop S-1."}
    first, second = turns_from_json(document(chat(1, None, [("a", "f", {}), ("b", "g", {})], extra=given)))
    assert first["context"] == "Shop S-1.\n\ncustomer C-2041\n\nFound.\n\nRefund her."
    assert first["step_id"] == second["step_id"]


def test_a_root_that_comes_alone_ends_only_a_trace_that_had_steps():
    mapper, failed = Mapper(), {"parent": None, "status": {"code": 2}}
    mapper.map_json(document(chat(1, "a", parent=2)), pytest.fail, pytest.fail)
    roots = document(span(2, **failed), span(3, trace="b" * 32, **failed))
    (root,) = mapper.map_json(roots, pytest.fail, pytest.fail)
    assert (root["run_id"], root["span"]["ends_run"], root["ending"]) == (TRACE, True, {"how": "error"})


@pytest.mark.parametrize(("end", "runs"), [(0.9, 1), (5, 2)], ids=["the same call", "an id used again"])
def test_a_second_instrumentors_trace_of_one_call_is_no_run(tmp_path, end, runs):
    reply = {"gen_ai.response.id": "r1"}
    both = document(
        chat(1, "a", extra=reply), chat(2, "a", extra=reply, parent=None, trace="b" * 32, end=end)
    )
    for found in (turns_from_json(both), read(tmp_path / "spans.json", both)[0]):
        assert len({each["run_id"] for each in found}) == runs


def gist(summary):
    return [each.kind for each in summary.findings], summary.turns, summary.tool_calls, summary.tokens


@pytest.mark.parametrize("size", [1, 4, 100])
@pytest.mark.parametrize("logs_first", [True, False])
def test_log_records_join_their_spans_in_any_order_and_batches(size, logs_first):
    spans, records = logged_loop()
    batches = [records[at : at + size] for at in range(0, len(records), size)]
    run = Run()
    for items in [*batches, spans] if logs_first else [spans, *batches]:
        run.send(*items)
    assert gist(run.finish()) == (["loop"], 6, 5, 60)
    assert (run.turns[0].task, run.turns[0].tool.result) == ("Find the key.", "No results.")


def test_log_records_in_a_file_are_joined_at_once_even_if_repeated(tmp_path):
    spans, records = logged_loop()
    found, problems = read(
        tmp_path / "otlp.jsonl", lines(document(*each) for each in (records, spans, records))
    )
    steps = [each for each in found if each["span"]["role"] == "model"]
    assert ([step.get("tool", {}).get("name") for step in steps], problems) == ([*["search"] * 5, None], [])
    assert [each["span"]["call_id"] for each in found if each["span"]["role"] == "result"] == [
        "c1",
        "c2",
        "c3",
        "c4",
        "c5",
    ]


def test_one_log_record_may_hold_a_whole_call():
    said = {
        "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "Hello."}]}]
    }
    run = (
        Run()
        .send(chat(1, tokens=5))
        .send(log(1, "gen_ai.client.inference.operation.details", at=1, attributes=said))
    )
    assert (gist(run.finish()), run.turns[0].output) == (([], 1, 0, 5), "Hello.")
