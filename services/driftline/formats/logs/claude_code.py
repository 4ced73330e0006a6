"""Claude Code's sessions, and what it prints with `--output-format stream-json`."""

import os
import re
from pathlib import PurePath

from driftline.formats.logs.base import Json, OpenFile
from driftline.formats.logs.session import Session, SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import read_content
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
        self._may_ask = False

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
        match kind:
            case "assistant":
                self._assistant(record, self._session(record))
            case "user":
                self._user(record, self._session(record))
            case "attachment":
                self._session(record).tell(as_text(record.get("attachment")))
            case "progress":
                self._progress(record)
            case "result":
                self._result(record, self._session(record))
            case _:
                self.file.unknown[str(kind)] += 1

    def _session(self, record: Json) -> Session:
        thread = first_label(record, "parent_tool_use_id") or ""
        if record.get("isSidechain"):
            thread = first_label(record, "agentId") or "sidechain"
        run_id = first_label(record, "sessionId", "session_id") or self.file.run_id or self.file.stem
        session = self.session(run_id, f"agent-{thread}" if thread else "claude", thread)
        key = record.get("uuid") or f"line {self.file.scanner.line}"
        session.at(key, record.get("timestamp"), as_object(record.get("message")).get("id"))
        if not session.tags and isinstance(folder := record.get("cwd"), str):
            # Read without its parent, a sub-agent is all there is of the run.
            if thread and len(self._sessions) == 1 and not self._has_parent(run_id):
                session.delegated = False
            session.tags["project"] = PurePath(folder.replace("\\", "/")).name
            session.tell(f"Working directory: {folder}\nBranch: {record.get('gitBranch')}")
        return session

    def _has_parent(self, run_id: str) -> bool:
        return any(os.path.exists(folder / f"{run_id}.jsonl") for folder in self.file.path.parents[:5])  # noqa: PTH110

    def _assistant(self, record: Json, session: Session) -> None:
        raw = record["message"]
        if record.get("isApiErrorMessage") or record.get("error"):
            session.ending = {"how": "error", "error": first_label(record, "error") or "APIError"}
        if raw.get("model") == "<synthetic>":
            return
        session.model = first_label(raw, "model")
        # A reply is a line for each block, and each repeats the usage so far.
        session.spend(
            read_usage(raw.get("usage"), record.get("costUSD")), raw.get("id") or record.get("uuid")
        )
        message = read_content(raw, "\n")
        session.say(message.text)
        for place, call in enumerate(message.calls):
            session.call(call, running=not self._may_ask and call.name not in _NEVER_HANG, place=place)
        for result in message.results:
            session.answer(result)
        # In a stream, the last words wait for the `result` line, which has the true totals.
        if raw.get("stop_reason") != "tool_use" and ("sessionId" in record or session.delegated):
            session.flush()

    def _user(self, record: Json, session: Session) -> None:
        raw = record["message"]
        results = read_content(raw, "\n").results
        for result in results:
            result.failed = bool(result.failed)
            session.answer(result)
        content = raw.get("content")
        texts = [content] if isinstance(content, str) else [part.get("text") for part in objects(content)]
        by_program = results or record.get("isMeta") or record.get("isCompactSummary")
        typed = []
        for text in filter(None, texts):
            if by_program or _NOT_TYPED.match(text):
                session.tell(text)
            else:
                typed.append(text)
        session.hear("\n".join(typed))

    def _progress(self, record: Json) -> None:
        """A call that reports progress is past any question of permission."""
        if as_object(record.get("data")).get("type") in ("bash_progress", "mcp_progress"):
            call_id = first_label(record, "parentToolUseID", "toolUseID")
            if call_id and (call := self._session(record).find_call(call_id)):
                call.running = True

    def _result(self, record: Json, session: Session) -> None:
        session.spend_up_to(read_usage(record.get("usage")))
        session.flush()
        status = first_label(record, "subtype")
        if status in ("error_max_turns", "error_max_budget_usd"):
            session.ending = {"how": "step_limit", "error": status}
        elif record.get("is_error") or status != "success":
            session.ending = session.ending or {
                "how": "error",
                "error": None if status == "success" else status,
            }
        else:
            session.ending = {}
        self.close(session)
