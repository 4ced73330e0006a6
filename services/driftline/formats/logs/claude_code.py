"""Claude Code's sessions, and what it prints with `--output-format stream-json`."""

import os
import re
from typing import Any

from driftline.formats.logs.base import Json, OpenFile, project_of
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Result, read_content
from driftline.formats.values import as_object, as_text, first_label, objects

_NOTES = {
    *("summary", "system", "file-history-snapshot", "queue-operation", "custom-title", "ai-title", "tag"),
    *("last-prompt", "agent-name", "agent-setting", "pr-link", "stream_event", "rate_limit_event"),
}
_OPENERS = ("queue-operation", "permission-mode", "progress", "attachment", "system")
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-|bash-|ide_|system-reminder|task-notification)|\[Request interrupted"
    r"|<command-name>/(?:clear|compact|model|exit|login|resume|config|cost|status|mcp)\b)"
)
# Those that wait for a person or a sub-agent, and those that are instant once they are allowed.
_NEVER_HANG = {
    *("AskUserQuestion", "ExitPlanMode", "EnterPlanMode", "Task", "Agent", "TaskOutput"),
    *("Edit", "MultiEdit", "Write", "NotebookEdit", "Read", "Glob", "Grep", "LS"),
}
_MODES_THAT_ASK = ("default", "acceptEdits", "plan")


class ClaudeCode(SessionLog):
    name = "Claude Code"
    typed_lines = True

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        # A sub-agent's file does not say which mode its parent is in.
        self._may_ask = file.path.name.startswith("agent-")
        self._used: tuple[Any, ...] = ()

    @staticmethod
    def matches(record: Json) -> bool:
        if record.get("type") in ("user", "assistant"):
            return isinstance(record.get("message"), dict) and (
                "sessionId" in record or "session_id" in record
            )
        of_session = "sessionId" in record or ("session_id" in record and "uuid" in record)
        return (
            "leafUuid" in record
            or record.get("type") == "file-history-snapshot"
            or (of_session and record.get("type") in _OPENERS)
        )

    def read(self, record: Json) -> None:
        kind = record.get("type")
        if "permissionMode" in record:
            self._may_ask = record["permissionMode"] in _MODES_THAT_ASK
        # A fork begins with a copy of its parent's lines.
        if kind in _NOTES or kind == "permission-mode" or record.get("forkedFrom"):
            return
        if kind not in ("assistant", "user", "attachment", "progress", "result"):
            self.file.unknown[str(kind)] += 1
            return
        if kind == "progress" and not self.file.growing:
            return
        session = self._session(record)
        if self.is_left_to_others(session):
            return
        reply = as_object(record.get("message")).get("id")
        session.at(record.get("uuid") or f"line {self.file.scanner.line}", record.get("timestamp"), reply)
        if not session.tags and isinstance(folder := record.get("cwd"), str):
            session.tags["project"] = project_of(folder)
            session.tell(f"Working directory: {folder}\nBranch: {record.get('gitBranch')}")
        match kind:
            case "assistant":
                self._assistant(record, session)
            case "user":
                _user(record, session)
            case "attachment":
                session.tell(as_text(record.get("attachment")))
            case "progress":
                _progress(record, session)
            case "result":
                self._end(record, session)

    def _session(self, record: Json) -> Session:
        thread = record.get("parent_tool_use_id") or ""
        if record.get("isSidechain"):
            thread = record.get("agentId") or "sidechain"
        run_id = record.get("sessionId") or record.get("session_id") or self.file.run_id or self.file.stem
        first = not self._sessions
        session = self.session(str(run_id), f"agent-{thread}" if thread else "claude", str(thread))
        # Read without its parent, a sub-agent is all there is of the run.
        if thread and first and not self._has_parent(run_id):
            session.delegated = False
        return session

    def _has_parent(self, run_id: str) -> bool:
        return any(os.path.exists(folder / f"{run_id}.jsonl") for folder in self.file.path.parents[:5])  # noqa: PTH110

    def _assistant(self, record: Json, session: Session) -> None:
        raw = record["message"]
        if record.get("isApiErrorMessage") or record.get("error"):
            session.ending = failure(first_label(record, "error") or "APIError")
        if raw.get("model") == "<synthetic>":
            return
        session.model = first_label(raw, "model")
        # A reply is a line for each block, and each repeats the usage so far.
        used = raw.get("id") or record.get("uuid"), raw.get("usage"), record.get("costUSD")
        if used != self._used:
            self._used = used
            session.spend(read_usage(*used[1:]), used[0])
        blocks = _blocks(raw)
        session.say("\n".join([block.get("text") or "" for block in blocks if block.get("type") == "text"]))
        for place, block in enumerate(blocks):
            if block.get("type") in ("tool_use", "server_tool_use", "mcp_tool_use"):
                call = Call(block.get("id"), block.get("name"), block.get("input"))
                session.call(call, running=not self._may_ask and call.name not in _NEVER_HANG, place=place)
            elif "tool_use_id" in block:
                session.answer(_result(block))
        # In a stream, the last words wait for the `result` line, which has the true totals.
        if raw.get("stop_reason") != "tool_use" and ("sessionId" in record or session.delegated):
            session.flush()

    def _end(self, record: Json, session: Session) -> None:
        session.spend_up_to(read_usage(record.get("usage")))
        session.flush()
        status = first_label(record, "subtype")
        if status in ("error_max_turns", "error_max_budget_usd"):
            session.ending = failure(status, at_limit=True)
        elif record.get("is_error") or status != "success":
            session.ending = session.ending or failure(None if status == "success" else status)
        else:
            session.ending = {}
        self.close(session)


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def _result(block: Json) -> Result:
    content = block.get("content")
    if isinstance(content, list):
        content = read_content({"content": [block]}, "\n").results[0].content
    return Result(block["tool_use_id"], None, content, bool(block.get("is_error")))


def _user(record: Json, session: Session) -> None:
    by_program, typed = record.get("isMeta") or record.get("isCompactSummary"), []
    for block in _blocks(record["message"]):
        if "tool_use_id" in block:
            by_program = True
            session.answer(_result(block))
        elif text := block.get("text"):
            if by_program or _NOT_TYPED.match(text):
                session.tell(text)
            else:
                typed.append(text)
    session.hear("\n".join(typed))


def _progress(record: Json, session: Session) -> None:
    """A call that reports progress is past any question of permission."""
    if as_object(record.get("data")).get("type") in ("bash_progress", "mcp_progress"):
        call_id = first_label(record, "parentToolUseID", "toolUseID")
        if call_id and (call := session.find_call(call_id)):
            call.running = True
