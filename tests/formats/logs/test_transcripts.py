import gzip
import json

import pytest

from tests.formats.samples import CHAT, CHAT_DIALECTS, call, lines, read
from tests.support.files import read_turns


def story(turns):
    """Who said what, and each tool call as (name, arguments, result, error)."""
    keys = ("name", "arguments", "result", "error")
    return [
        (turn["agent"], turn["output"], *([tuple(map(turn["tool"].get, keys))] if "tool" in turn else []))
        for turn in turns
    ]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "chat.json"


@pytest.mark.parametrize(
    "content",
    [CHAT, {"messages": CHAT}, [{"reward": 1, "traj": CHAT}], {"our_own_key": CHAT}, lines(CHAT), [CHAT]],
)
def test_openai_messages_however_they_are_wrapped(file, content):
    found, problems = read(file, content)
    assert problems == []
    assert story(found) == [
        ("assistant", "Checking both.", ("stock", '{"sku":"A7"}', "4 left", False)),
        ("assistant", "", ("stock", '{"sku":"B2"}', "Error: no such sku", True)),
        ("assistant", "Only A7."),
        ("user", "Thanks"),
    ]
    assert [turn["turn"] for turn in found] == [1, 2, 3, 4]
    assert found[0]["task"] == "Are A7 and B2 in stock?"


def test_run_ids_are_stable_and_distinct(tmp_path):
    def ids(path, content):
        path.parent.mkdir(exist_ok=True)
        return {turn["run_id"] for turn in read(path, content)[0]}

    first = ids(tmp_path / "a/chat.json", CHAT)
    assert ids(tmp_path / "b/chat.json.gz", gzip.compress(json.dumps(CHAT).encode())) == first
    assert ids(tmp_path / "c/chat.json", CHAT[:-1]).isdisjoint(first)
    assert len(ids(tmp_path / "tuning.jsonl", lines([{"messages": CHAT}] * 3))) == 3
    assert len(ids(tmp_path / "lists.jsonl", lines([CHAT, CHAT]))) == 2
    assert ids(tmp_path / "own.json", {"run_id": "mine", "messages": CHAT}) == {"mine"}


LOOKUP = [("assistant", "", ("find", "q", "found", False))]


@pytest.mark.parametrize("dialect", CHAT_DIALECTS)
def test_a_call_meets_its_result(file, dialect):
    found, problems = read(file, CHAT_DIALECTS[dialect])
    assert (story(found), problems) == (LOOKUP, [])


def test_agentchat_messages(file):
    request = [{"id": "c", "name": "find", "arguments": "q"}]
    result = [{"call_id": "c", "name": "find", "content": "down", "is_error": True}]
    usage = {"prompt_tokens": 5, "completion_tokens": 2}
    summary = {"type": "ToolCallSummaryMessage", "content": "down", "tool_calls": request, "results": result}
    messages = [
        {"type": "TextMessage", "source": "user", "content": "Look it up"},
        {"type": "SelectSpeakerEvent", "source": "manager", "content": ["scout"]},
        {"type": "ToolCallRequestEvent", "source": "scout", "content": request, "models_usage": usage},
        {"type": "ToolCallExecutionEvent", "source": "scout", "content": result},
        {**summary, "source": "scout"},
        {"type": "StructuredMessage[Belief]", "source": "judge", "content": {"confidence": 0.7}},
        {**summary, "source": "backup"},
    ]
    found, problems = read(file, {"messages": messages, "stop_reason": None})
    assert problems == []
    assert story(found) == [
        ("scout", "", ("find", "q", "down", True)),
        ("judge", '{"confidence":0.7}'),
        ("backup", "", ("find", "q", "down", True)),
    ]
    assert (found[0]["tokens"], found[0]["task"]) == (usage, "Look it up")


def test_autogen_group_chat_with_code_execution(file):
    history = [
        {"role": "Planner (thought)", "content": "Try this:\n```python\nprint(1 / 0)\n```"},
        {"role": "user", "name": "Terminal", "content": "exitcode: 1 (execution failed)"},
    ]
    found, _ = read(file, {"question": "What is 1 / 0?", "history": history})
    assert [turn["agent"] for turn in found] == ["Planner", "Terminal"]
    assert story(found)[1][2] == ("code_execution", "print(1 / 0)\n", history[1]["content"], True)
    assert found[0]["task"] == "What is 1 / 0?"


def test_a_reused_id_goes_to_the_latest_call(file):
    asking = [{"role": "assistant", "tool_calls": [call("c", "find", query)]} for query in "ab"]
    found, _ = read(file, [*asking, {"role": "tool", "tool_call_id": "c", "content": "about b"}])
    assert [turn["tool"].get("result") for turn in found] == [None, "about b"]


def test_a_long_transcript_keeps_its_order_and_one_id(file):
    messages = [{"role": "assistant", "content": str(number)} for number in range(1, 2501)]
    found, _ = read(file, lines(messages))
    assert [(turn["turn"], turn["output"]) for turn in found] == [(n, str(n)) for n in range(1, 2501)]
    assert len({turn["run_id"] for turn in found}) == 1


def test_messages_that_name_their_session_are_kept_apart(file):
    found, _ = read(
        file, lines({"session_id": n % 2, "role": "assistant", "content": str(n)} for n in range(4))
    )
    assert [(turn["turn"], turn["output"]) for turn in found] == [(1, "0"), (2, "2"), (1, "1"), (2, "3")]
    assert len({turn["run_id"] for turn in found}) == 2


def test_a_bad_message_costs_only_itself(file):
    found, (problem,) = read(file, {"messages": [*CHAT[:-1], 7, CHAT[-1]]})
    assert len(found) == 4
    assert problem.reason.startswith("message 7: ")


def test_the_corpus_reads_as_its_traces_were_converted(corpus):
    converted = {}
    for source in ("tau_airline", "who_and_when"):
        for line in gzip.decompress((corpus / f"traces/{source}.jsonl.gz").read_bytes()).splitlines():
            turn = json.loads(line)
            converted.setdefault(turn["run_id"], []).append(turn)

    def gist(turn):
        tool = turn.get("tool", {})
        texts = (turn["output"], turn.get("task"), tool.get("arguments"), tool.get("result"))
        return (
            turn["turn"],
            turn["agent"],
            tool.get("name"),
            tool.get("error"),
            *((t or "")[:40] for t in texts),
        )

    paths = sorted(corpus.glob("raw/*/*.json"))
    assert paths
    for path in paths:
        run_id = f"{path.parent.name}:{path.stem.removeprefix('task-').replace('_', '/')}"
        found = [json.loads(each.body) for each in read_turns(str(path), pytest.fail)]
        assert list(map(gist, found)) == list(map(gist, converted[run_id])), path.name
