"""Gemini CLI's chats: one object that is rewritten, or a line for each new or changed message."""

import re
from typing import Any

from driftline.formats.logs.base import Json, OpenFile
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Result, read_content
from driftline.formats.values import as_object, first_label, first_value, objects

_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)
# It differs on every call, and would hide that a result is the same.
_PROCESS_GROUP = re.compile(r"\nProcess Group PGID: \S+")


class GeminiCli(SessionLog):
    name = "Gemini CLI"
    typed_lines = True

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._current: Session | None = None
        self._latest_id: Any = None

    @staticmethod
    def matches(record: Json) -> bool:
        return ("sessionId" in record and "projectHash" in record) or record.get("type") == "gemini"

    def read(self, record: Json) -> None:
        if "sessionId" in record and "type" not in record:
            own = str(record["sessionId"])
            # A sub-agent's file lies in a folder that is named after its parent.
            if record.get("kind") == "subagent" and (parent := self.file.path.parent.name) != "chats":
                self._current = self.session(parent, f"agent-{own[:8]}", own)
            else:
                self._current = self.session(own, "gemini")
        session = self._current = self._current or self.session(self.file.stem, "gemini")
        if "type" in record:
            self._message(record, session)
        elif not record.keys() & {"sessionId", "$set", "$rewindTo", "$patch"}:
            self.file.unknown[next(iter(record), "")] += 1
        # What a rewind takes back was done and paid for all the same.
        for message in objects((as_object(record.get("$set")) or record).get("messages")):
            self._message(message, session)

    def _message(self, raw: Json, session: Session) -> None:
        key = raw.get("id") or raw.get("timestamp")
        if key != self._latest_id:
            session.flush()
        self._latest_id = key
        session.at(key, raw.get("timestamp"))
        content = raw.get("content")
        text = read_content({"content": [content] if isinstance(content, dict) else content}, "").text
        match "gemini" if raw.get("toolCalls") or raw.get("tokens") else raw.get("type"):
            case "user" if text and text.startswith("<session_context>"):
                session.tell(text)
            case "user":
                session.hear(text)
            case "gemini":
                self._reply(raw, text, session)
            case "error" if text and "API Error" in text:
                session.ending = failure("APIError")
            case kind if kind not in ("info", "warning", "error"):
                self.file.unknown[str(kind)] += 1

    def _reply(self, raw: Json, text: str | None, session: Session) -> None:
        session.model = first_label(raw, "model") or session.model
        session.spend(read_usage(raw.get("tokens")), self._latest_id)
        session.say(text)
        # The words are saved before the calls are known, so they are a turn of their own.
        calls = objects(raw.get("toolCalls"))
        if raw.get("tokens") or calls:
            session.flush()
        for place, call in enumerate(calls):
            call_id, status = first_label(call, "id") or f"call {place}", call.get("status")
            session.at(self._latest_id, call.get("timestamp"))
            session.call(Call(call_id, call.get("name"), call.get("args")), running=status == "executing")
            if status in ("success", "error", "cancelled", None):
                session.answer(_result(call_id, call))


def _result(call_id: str, call: Json) -> Result:
    responses = [
        as_object(part.get("functionResponse")).get("response") for part in objects(call.get("result"))
    ]
    response = as_object(next(filter(None, responses), None))
    content = (
        first_value(response, "output", "error") or response or first_value(call, "result", "resultDisplay")
    )
    failed = call.get("status") == "error"
    if call.get("name") == "run_shell_command" and isinstance(content, str):
        content = _PROCESS_GROUP.sub("", content)
        failed = failed or _EXIT_CODE.findall(content)[-1:] not in ([], ["0"])
    return Result(call_id, None, content, failed)
