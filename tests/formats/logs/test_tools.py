"""The logs of agent tools give the right runs, calls, tokens and endings."""

import json

import pytest

from driftline.cli.inputs.files import InputFiles
from driftline.formats.bundles import zipfile
from driftline.formats.logs.usage import read_usage
from tests.formats.logs import samples
from tests.formats.logs.samples import (
    CACHED,
    FIX,
    INPUT,
    LAST_WORDS,
    OUTPUT,
    STUCK,
    TASK,
    TOTAL,
    WRITERS,
    write,
)
from tests.formats.samples import lines
from tests.support.command import invoke, json_lines

ERRORS_UNMARKED = ("SWE-agent", "ATIF")
# Tests that are run again after an edit, a file that is read again after a change, and a build that moves.
CODING = [
    step
    for n in range(6)
    for step in (
        ("cat parser.py", f"def parse(text):\n    return text.split(None, {n})", False),
        (f"sed -i 's/None, {n}/None, {n + 1}/' parser.py", "", False),
        ("pytest -q", f"FAILED test_parse: assert {n + 2} == 8", True),
    )
] + [("tail -1 build.log", f"[{n}/9] Compiling {name}.c", False) for n, name in enumerate("abcdefgh")]


def events(*paths):
    files = InputFiles(list(map(str, paths)))
    found = [json.loads(arrival.body) for arrival in files]
    assert files.problems == 0
    return found


def calls(found):
    return [event["tool"] for event in found if "tool" in event]


def tokens(found, key=None):
    counts = [event.get("tokens", {}) for event in found]
    return sum(each.get(name, 0) for each in counts for name in ([key] if key else ["input", "output"]))


def audit(path, *options):
    return json_lines(invoke("audit", path, "--format", "json", "--embeddings", "off", *options))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_tells_the_same_story(tmp_path, name):
    found = events(samples.write_log(tmp_path, name, FIX))
    made = [tool for tool in calls(found) if tool["name"] not in ("finish", "submit")]
    assert len({event["run_id"] for event in found}) == 1
    assert (found[0]["task"], found[0]["model"]) == (TASK, samples.MODEL)
    for tool, (command, result, failed) in zip(made, FIX, strict=True):
        assert command in str(tool["arguments"])
        assert result in tool["result"]
        assert tool["error"] == (failed and name not in ERRORS_UNMARKED)
    assert [event["output"] for event in found if event.get("output")] == [LAST_WORDS]
    assert (tokens(found, "input"), tokens(found, "output")) == (4 * INPUT, 4 * OUTPUT)
    assert tokens(found, "cache_read") == (0 if name == "SWE-agent" else 4 * CACHED)


@pytest.mark.parametrize("name", WRITERS)
def test_a_stuck_agent_pages_and_one_that_codes_does_not(tmp_path, name):
    (stuck,) = audit(samples.write_log(tmp_path / "stuck", name, STUCK))
    assert ("loop", "critical") in [(each["kind"], each["severity"]) for each in stuck["findings"]]
    (coding,) = audit(samples.write_log(tmp_path / "coding", name, CODING))
    assert (coding["status"], coding["tokens"]) == ("ok", TOTAL * (len(CODING) + 1))


API_ERROR = {"type": "assistant", "sessionId": samples.SESSION, "uuid": "e", "isApiErrorMessage": True}
API_ERROR["message"] = {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]}
STOPPED = {"id": 99, "source": "environment", "observation": "agent_state_changed", "content": ""}
STOPPED["extras"] = {"agent_state": "error", "reason": "RuntimeError: Agent reached maximum iteration."}
SDK_ERROR = {
    "kind": "ConversationErrorEvent",
    "source": "environment",
    "id": "x",
    "code": "MaxIterationsReached",
}
CODEX_ERROR = {"type": "event_msg", "payload": {"type": "error", "codex_error_info": "usage_limit_exceeded"}}
ENDINGS = [
    (samples.mini_swe_agent(FIX), None),
    (samples.mini_swe_agent(FIX, "LimitsExceeded"), ("step_limit", "LimitsExceeded")),
    (samples.mini_swe_agent(FIX, "RateLimitError", fenced=True), ("error", "RateLimitError")),
    (samples.swe_agent(FIX, "submitted (exit_cost)"), ("step_limit", "exit_cost")),
    (samples.swe_agent(FIX, "exit_format"), ("error", "exit_format")),
    (samples.inspect_ai(FIX, limit={"type": "message"}), ("step_limit", "message_limit")),
    (samples.inspect_ai([], messages=[], error={"message": "OSError('no /secret')"}), ("error", "OSError")),
    (samples.langsmith(FIX, "GraphRecursionError('limit of 25')"), ("step_limit", "GraphRecursionError")),
    (samples.langsmith(FIX, "GraphInterrupt(())"), None),
    ([[*samples.openhands(FIX)[0][:-1], STOPPED]], ("step_limit", "RuntimeError")),
    ([*samples.openhands_sdk(FIX), SDK_ERROR], ("step_limit", "MaxIterationsReached")),
    ([*samples.codex(FIX), CODEX_ERROR], ("error", "usage_limit_exceeded")),
    ([*samples.claude_code(FIX), API_ERROR], ("error", "APIError")),
    ([*samples.claude_code(FIX)[:2], API_ERROR, *samples.claude_code(FIX)[2:]], None),
]


@pytest.mark.parametrize(("records", "ending"), ENDINGS)
def test_an_ending_is_kept_without_its_message(tmp_path, records, ending):
    found = events(write(tmp_path / "log", records))
    assert [(event["ending"]["how"], event["ending"]["error"]) for event in found if "ending" in event] == (
        [ending] if ending else []
    )
    assert "end_of_run" not in found[0]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (
            {
                "input_tokens": 5,
                "cache_read_input_tokens": 90,
                "cache_creation_input_tokens": 5,
                "output_tokens": 7,
            },
            (100, 7, 90, 5),
        ),
        (
            {
                "prompt_tokens": 100,
                "cache_read_input_tokens": 90,
                "completion_tokens": 7,
                "total_tokens": 107,
            },
            (100, 7, 90, 0),
        ),
        ({"input": 100, "cached": 20, "output": 7, "thoughts": 30, "total": 137}, (100, 37, 20, 0)),
        ({"total": 12}, (12, 0, 0, 0)),
        ({"input_tokens": "many"}, (0, 0, 0, 0)),
    ],
)
def test_the_cache_counts_once_however_it_is_reported(usage, expected):
    assert read_usage(usage)[:4] == expected


def test_a_reported_cost_is_kept(tmp_path):
    found = events(write(tmp_path / "log", samples.mini_swe_agent(FIX)))
    assert [event.get("cost_usd") for event in found[:4]] == [0.01] * 4


def test_a_sub_agent_of_claude_code_joins_its_parents_run_in_order_of_time(tmp_path):
    write(tmp_path / f"{samples.SESSION}.jsonl", samples.claude_code(FIX))
    child = samples.claude_code([("ls", "a.py", False)], start=2, isSidechain=True, agentId="a7")
    write(tmp_path / samples.SESSION / "subagents" / "agent-a7.jsonl", child)
    found = events(tmp_path)
    assert [event["agent"] for event in found] == [
        "claude",
        "agent-a7",
        "claude",
        "agent-a7",
        "claude",
        "claude",
    ]
    assert ({event["run_id"] for event in found}, tokens(found)) == ({samples.SESSION}, 6 * TOTAL)
    assert ["task" in event for event in found].count(True) == 1


def test_what_claude_code_copies_counts_once(tmp_path):
    first = samples.claude_code(FIX)
    write(tmp_path / "first.jsonl", first + first[2:5])
    write(tmp_path / "resumed.jsonl", first)
    copied = [line | {"sessionId": "fork", "forkedFrom": {"sessionId": samples.SESSION}} for line in first]
    write(tmp_path / "z-fork.jsonl", copied + samples.claude_code(FIX[:1], "fork"))
    assert [(run["tool_calls"], run["tokens"]) for run in audit(tmp_path)] == [(3, 4 * TOTAL), (1, 2 * TOTAL)]


def test_claude_codes_stream_takes_its_total_and_ending_from_the_result(tmp_path):
    stream = [
        {key.replace("sessionId", "session_id"): value for key, value in line.items()}
        for line in samples.claude_code(FIX)[1:]
    ]
    usage = {"input_tokens": 4 * samples.FRESH, "cache_read_input_tokens": 4 * CACHED, "output_tokens": 999}
    result = {"type": "result", "subtype": "error_max_turns", "session_id": samples.SESSION, "usage": usage}
    *found, end = events(write(tmp_path / "out.txt", [*stream, result]))
    assert (len(found), tokens(found), end["ending"]["how"]) == (4, 4 * INPUT + 999, "step_limit")


def test_only_what_a_person_typed_is_a_task_or_a_turn(tmp_path):
    head, prompt, *rest = samples.claude_code(FIX)

    def typed(text, **marks):
        return prompt | {"uuid": text, "message": {"role": "user", "content": text}} | marks

    records = [
        head,
        typed("Caveat", isMeta=True),
        typed("<command-name>/clear</command-name>"),
        prompt,
        *rest,
    ]
    found = events(write(tmp_path / "log", [*records, typed("Thanks")]))
    assert (found[0]["task"], "Caveat" in found[0]["context"]) == (TASK, True)
    assert [event["output"] for event in found if event["agent"] == "user"] == ["Thanks"]


@pytest.mark.parametrize("copy", ["as it was", "stamped anew", "by ordinal"])
def test_a_sub_agent_of_codex_does_not_replay_its_parent(tmp_path, copy):
    parent = samples.codex(FIX)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": samples.SESSION, "agent_nickname": "Ada"}}}
    meta, *own = samples.codex(
        [("ls", "a.py", False)], "0199bbbb-0000-7000-8000-000000000002", 100, source=source
    )
    copied = (
        [line | {"timestamp": meta["timestamp"]} for line in parent] if copy == "stamped anew" else parent
    )
    child = [meta, *copied, *own]
    if copy == "by ordinal":
        meta["payload"]["subagent_history_start_ordinal"] = len(parent) + 1
        child = [
            line | {"ordinal": number, "timestamp": meta["timestamp"]} for number, line in enumerate(child)
        ]
    write(tmp_path / "rollout-1.jsonl", parent)
    write(tmp_path / "rollout-2.jsonl", child)
    (run,) = audit(tmp_path)
    assert (run["agents"], run["tool_calls"], run["tokens"]) == (["codex", "Ada"], 4, 6 * TOTAL)


def test_a_harbor_trial_is_one_run_however_many_files_it_has(tmp_path):
    agent = tmp_path / "fix__x1" / "agent"
    write(agent / "trajectory.json", samples.atif(FIX, continued_trajectory_ref="trajectory.cont-1.json"))
    (rest,) = samples.atif(FIX[:2], session_id="other")
    rest["steps"][1]["is_copied_context"] = True
    write(agent / "trajectory.cont-1.json", [rest])
    write(agent / "trajectory.summarization-1-summary.json", samples.atif([], session_id="third"))
    write(agent / "sessions" / "own.jsonl", samples.claude_code(FIX))
    write(agent.parent / "result.json", [{"exception_info": {"exception_type": "AgentTimeoutError"}}])
    found = events(tmp_path)
    assert {event["run_id"].partition(":")[0] for event in found} == {"fix__x1"}
    assert (len({event["run_id"] for event in found}), len(calls(found)), tokens(found)) == (1, 4, 7 * TOTAL)
    assert [event["ending"]["how"] for event in found if "ending" in event] == ["step_limit"]


def test_two_processes_give_what_one_does(tmp_path):
    for number in range(8):
        writer = (samples.claude_code, samples.codex)[number % 2]
        write(tmp_path / f"{number}.jsonl", writer(STUCK[:number], f"session-{number}"))
    assert audit(tmp_path, "--jobs", 2) == audit(tmp_path, "--jobs", 1)


def test_attempts_at_one_task_are_different_runs(tmp_path):
    for experiment in ("a", "b"):
        write(tmp_path / experiment / "bug-1" / "bug-1.traj", samples.swe_agent(FIX))
    assert [run["tool_calls"] for run in audit(tmp_path)] == [4, 4]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_each_sample_and_epoch_of_an_inspect_archive_is_a_run(tmp_path, method):
    (log,) = samples.inspect_ai(FIX)
    (sample,) = log.pop("samples")
    with zipfile.ZipFile(tmp_path / "fix.eval", "w", method) as archive:
        for epoch in (1, 2):
            archive.writestr(f"samples/7_epoch_{epoch}.json", json.dumps(sample | {"epoch": epoch}))
        archive.writestr("header.json", json.dumps(log))
    assert [(run["run_id"], run["tool_calls"]) for run in audit(tmp_path)] == [
        ("fix:7:1:E1", 3),
        ("fix:7:2:E1", 3),
    ]


def nested(parts):
    root, *children = [
        next(each for each in parts if each["id"] == post["id"] and each is not post) | post
        for post in parts
        if "run_type" in post
    ]
    return [root | {"child_runs": children}]


@pytest.mark.parametrize(
    "layout",
    [
        nested,
        lambda parts: parts[::-1],
        lambda parts: [
            {"post": [p for p in parts if "name" in p], "patch": [p for p in parts if "name" not in p]}
        ],
    ],
)
def test_langsmiths_layouts_read_alike(tmp_path, layout):
    parts = samples.langsmith(FIX)
    assert events(write(tmp_path / "other", layout(parts))) == events(write(tmp_path / "lines", parts))


def test_langfuses_observations_alone_and_in_snake_case(tmp_path):
    text = lines(samples.langfuse(FIX)[0]["observations"])
    for camel, snake in {
        "traceId": "trace_id",
        "startTime": "start_time",
        "usageDetails": "usage_details",
    }.items():
        text = text.replace(camel, snake)
    (tmp_path / "log").write_text(text)
    found = events(tmp_path / "log")
    assert (len(calls(found)), tokens(found), found[0]["agent"]) == (3, 4 * TOTAL, "fixer")


def test_unknown_types_of_line_are_counted_and_cost_nothing(tmp_path):
    new = {"type": "hologram", "role": "user", "content": "?"}
    path = write(tmp_path / "log", [{"type": "hologram"}, *samples.claude_code(FIX), new])
    done = invoke("audit", path, "--fail-on", "critical")
    assert (done.returncode, done.stderr) == (0, "skipped 2 lines of unknown types: 2 hologram\n")


def test_calls_in_an_unknown_shape_are_never_ok(tmp_path):
    reply = {"role": "assistant", "content": "On it.", "pendingToolUses": [{"op": "rm"}]}
    path = write(
        tmp_path / "log",
        [[{"role": "user", "content": "Go"}, reply, {"role": "assistant", "content": "Done"}]],
    )
    done = invoke("audit", path, "--format", "json")
    assert json_lines(done)[0]["status"] == "unmeasured"
    assert "seems to call a tool, with pendingToolUses" in done.stderr


def test_real_logs_give_their_true_totals(corpus):
    folder = corpus / "cases" / "logs"
    for case in json_lines((folder / "index.jsonl").read_text()):
        runs, want = audit(folder / case["file"]), case["expect"]
        findings = [finding for run in runs for finding in run["findings"]]
        got = {key: sum(run[key] or 0 for run in runs) for key in ("tool_calls", "tokens")}
        got |= {"runs": len(runs), "blind": any(run["blind"] for run in runs)}
        got |= {
            "pages": any(each["severity"] == "critical" for each in findings),
            "must": [each["kind"] for each in findings],
        }
        assert {key: got[key] for key in want} == want, case["file"]
