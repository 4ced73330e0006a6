"""Whatever happens to a followed file, each turn is sent once, as an audit would read it."""

import json
import math
import os
import subprocess
import sys
from contextlib import closing

import pytest

from driftline.cli.inputs.files import InputFiles
from driftline.cli.sending import follower as follower_module
from driftline.cli.sending.destinations import Destination
from driftline.cli.sending.follower import Follower
from driftline.cli.sending.ledger import Ledger
from driftline.cli.sending.sender import Sender
from driftline.formats.options import ReadOptions
from driftline.sdk.transport import Receipt, UnavailableError
from tests.formats.logs import samples
from tests.formats.logs.samples import FIX, STUCK, write
from tests.formats.samples import CHAT, lines, turns
from tests.support import Service
from tests.support.command import invoke, json_lines
from tests.support.harness import summary_when


class Rig:
    """A follower that looks at its folder when it is told to, and a server that keeps what it gets."""

    def __init__(self, tmp_path):
        self.folder, self.state = tmp_path / "logs", tmp_path / "state"
        self.folder.mkdir()
        self.file = self.folder / "log.jsonl"
        self.events, self.outages, self.follower = [], 0, None

    def send(self, events):
        if self.outages:
            self.outages -= 1
            raise UnavailableError("refused", connected=False)
        self.events += map(json.loads, events)
        return Receipt()

    def start(self, **options):
        self.close()
        self.ledger = Ledger(self.state, "test")
        sender = Sender(Destination("test", self), False, math.inf)
        self.follower = Follower([str(self.folder)], ReadOptions(**options), sender, self.ledger)
        self.follower.catch_up()

    def close(self):
        if self.follower is not None:
            self.follower.close()
            self.ledger.close()

    def append(self, text, look=True):
        with self.file.open("a") as file:
            file.write(text)
        if look:
            self.follower.rescan()

    def turns(self):
        sent = [event for event in self.events if not event.get("call_started")]
        return [{key: value for key, value in event.items() if key != "backfill"} for event in sent]

    def audited(self, path=None):
        return [json.loads(arrival.body) for arrival in InputFiles([str(path or self.folder)])]


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as rig:
        yield rig


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("name", ["Claude Code", "Codex CLI", "Gemini CLI, lines", "LangSmith"])
def test_a_log_written_in_scraps_is_sent_as_it_is_audited(rig, capsys, name, restarts):
    rig.start()
    text = lines(samples.WRITERS[name](FIX))
    for start in range(0, len(text), 170):
        rig.append(text[start : start + 170])
        if restarts and start % 3 == 0:
            rig.start()
    assert "log.jsonl" not in capsys.readouterr().err
    assert rig.turns() == rig.audited()


def test_a_trace_whose_root_has_ended_may_have_more_to_come(rig):
    post, *children, patch = samples.langsmith(FIX)
    rig.start()
    for record in (post, patch, *children):
        rig.append(lines([record]))
    assert rig.turns() == rig.audited()


def gemini_so_far(count):
    (document,) = samples.gemini_document(FIX)
    return document | {"lastUpdated": count, "messages": document["messages"][:count]}


def mini_so_far(count):
    (document,) = samples.mini_swe_agent(FIX)
    return document if count >= 10 else document | {"info": {}, "messages": document["messages"][:count]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "so_far", [gemini_so_far, mini_so_far, lambda count: samples.openhands(FIX)[0][:count]]
)
def test_a_file_that_is_rewritten_whole(rig, capsys, so_far, indent):
    rig.start()
    for count in range(1, 11):
        text = json.dumps(so_far(count), indent=indent) + "\n"
        for written in ("", text[: len(text) // 2], text):
            rig.file.write_text(written)
            rig.follower.rescan()
    assert "log.jsonl" not in capsys.readouterr().err
    assert rig.turns() == rig.audited()


@pytest.mark.parametrize("name", ["Claude Code", "Codex CLI"])
def test_lines_that_are_written_again_from_the_start(rig, name):
    records = samples.WRITERS[name](FIX)
    rig.start()
    for count in range(1, len(records) + 1):
        text = lines([records[0] | {"saves": count // 2}, *records[1:count]])
        for written in (text[:20], text):
            rig.file.write_text(written)
            rig.follower.rescan()
    assert rig.turns() == rig.audited()


@pytest.mark.parametrize("name", ["OpenHands SDK", "Inspect AI", "Langfuse", "ATIF", "SWE-agent"])
def test_a_finished_log_that_appears_is_sent_once(rig, name):
    rig.start()
    samples.write_log(rig.folder / "new", name, FIX)
    rig.follower.rescan()
    rig.start()
    assert rig.turns() == rig.audited()


@pytest.mark.parametrize("how", ["renamed", "copied and emptied"])
@pytest.mark.parametrize("name", ["Claude Code", "Codex CLI"])
def test_a_rotation_in_the_middle_of_a_call(rig, tmp_path, name, how):
    records = samples.WRITERS[name](FIX)
    cut = max(number for number, line in enumerate(records) if "1 passed" in json.dumps(line))
    rig.start()
    rig.append(lines(records[:3]))
    rig.append(lines(records[3:cut]), look=how != "renamed")
    if how == "renamed":
        rig.file.rename(rig.folder / "log.jsonl.1")
    else:
        (rig.folder / "log.jsonl.1").write_text(rig.file.read_text())
        rig.file.write_text("")
    rig.append(lines(records[cut:]))
    assert rig.turns() == rig.audited(write(tmp_path / "whole", records))
    assert not rig.events[-1].get("call_started")


def test_turns_without_ids_repeat_only_when_the_agent_does(rig):
    same = lines(turns(1, numbered=False))
    rig.start()
    rig.append(same * 2)
    rig.start(tags={"release": "v2"})
    rig.append(same)
    assert len({event["event_id"] for event in rig.events}) == len(rig.events) == 3


def test_a_transcript_that_grows_stays_one_run(rig):
    rig.start()
    for message in CHAT:
        rig.append(lines([message]))
    assert len({event["run_id"] for event in rig.events}) == 1
    assert [event | {"run_id": ""} for event in rig.events] == [
        turn | {"run_id": ""} for turn in rig.audited()
    ]


def test_what_was_there_is_backfill_and_what_follows_is_not(rig):
    records = samples.claude_code(FIX)
    rig.append(lines(records[:5]), look=False)
    rig.start()
    rig.append(lines(records[5:]))
    assert [event.get("backfill") for event in rig.events] == [True, None, None, None]


def test_a_dead_server_is_waited_for(rig):
    rig.append(lines(samples.claude_code(FIX)), look=False)
    rig.outages = 2
    rig.start()
    assert rig.turns() == rig.audited()


@pytest.mark.parametrize(
    ("tool", "mode", "progress", "started"),
    [
        ("Bash", "bypassPermissions", False, True),
        ("Bash", "default", False, False),
        ("Bash", "default", True, True),
        ("AskUserQuestion", "bypassPermissions", False, False),
    ],
)
def test_a_call_is_said_to_have_begun_unless_it_may_wait_for_a_person(rig, tool, mode, progress, started):
    records = samples.claude_code(FIX, permissionMode=mode)[:4]
    records[-1]["message"]["content"][0]["name"] = tool
    running = {
        "type": "progress",
        "sessionId": samples.SESSION,
        "parentToolUseID": "t0",
        "data": {"type": "bash_progress"},
    }
    rig.start()
    rig.append(lines(records + [running] * progress))
    assert [(event["call_started"], event["tool"]["id"]) for event in rig.events] == [(True, "t0")] * started


def test_a_session_that_was_left_ends_as_its_audit_and_is_not_read_again(rig, monkeypatch):
    rig.start()
    rig.append(lines(samples.claude_code(FIX)[:7]))
    monkeypatch.setattr(follower_module, "SETTLED_AFTER_S", 0)
    rig.follower.rescan()
    assert rig.turns() == rig.audited()
    monkeypatch.setattr(follower_module, "Tail", pytest.fail)
    rig.start()


def test_a_missing_path_and_stdin_are_refused(tmp_path):
    options = ("--follow", "--to", "127.0.0.1:1", "--state", tmp_path)
    assert "No such file" in invoke("send", tmp_path / "absent", *options).error
    assert "stdin" in invoke("send", "-", *options).error


@pytest.mark.slow
def test_a_stuck_session_in_a_new_folder_pages_while_it_runs_and_is_redacted(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (policy := tmp_path / "policy.yaml").write_text("privacy: {redact: [emails]}")
    records = samples.claude_code([("git config user.email", "ada@example.com", False), *STUCK])
    with Service("serve", "--data", tmp_path / "data") as server:
        command = [
            sys.executable,
            "-m",
            "driftline",
            "send",
            "--follow",
            logs,
            "--to",
            server.url,
            "--policy",
            policy,
        ]
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as following:
            try:
                assert "following 0 files" in following.stderr.readline()
                write(logs / "new" / "project" / "session.jsonl", records[:5])
                summary_when(server, samples.SESSION, turns=1)
                with (logs / "new" / "project" / "session.jsonl").open("a") as file:
                    file.write(lines(records[5:]))
                live = summary_when(server, samples.SESSION, turns=10)
            finally:
                following.terminate()
    assert following.returncode == 0
    (audited,) = json_lines(invoke("audit", logs, "--format", "json"))
    assert [(each["id"], each["backfill"]) for each in live["findings"]] == [
        (audited["findings"][0]["id"], False)
    ]
    assert (live["tokens"], live["duplicates"]) == (audited["tokens"], 0)
    stored = [
        file for folder in ("data", "state") for file in (tmp_path / folder).rglob("*") if file.is_file()
    ]
    assert not any(b"ada@example.com" in file.read_bytes() for file in stored)
