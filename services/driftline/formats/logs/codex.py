"""Codex CLI's rollouts."""

import re
from typing import Any

from driftline.events.times import epoch_seconds
from driftline.formats.logs.base import Json, OpenFile, project_of, text_of
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import Usage, read_usage
from driftline.formats.messages import Call, Result, read_content
from driftline.formats.values import as_object, as_text, first_label, first_value

_LINES = ("session_meta", "response_item", "event_msg", "turn_context")
_EVENTS = ("session_meta", "event_msg", "turn_context", "compacted", "token_usage_record", "world_state")
_ITEMS = ("message", "reasoning", "ghost_snapshot", "compaction")
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|turn_aborted|user_shell_command|subagent_notification|skill)>"
    r"|# AGENTS\.md instructions)"
)
# They differ on every call, and would hide that a result is the same.
_BOOKKEEPING = re.compile(r"^(?:Chunk ID|Wall time|Original token count): .*\n", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)", re.MULTILINE)
_NEVER_HANG = ("request_user_input", "request_permissions", "apply_patch", "wait", "wait_agent")
# A fork copies its parent's lines in one burst. No model answers as fast.
_BURST_GAP_S = 0.5


class Codex(SessionLog):
    name = "Codex CLI"
    typed_lines = True

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._current: Session | None = None
        self._meta: Json = {}
        self._copied_until: float | None = None
        self._forked = False
        self._prompt: str | None = None
        self._total: Usage | None = None
        self._approval: Any = None
        self._stamp: tuple[Any, int] = None, 0
        self._step: str | None = None

    @staticmethod
    def matches(record: Json) -> bool:
        return (record.get("type") in _LINES and "payload" in record) or _is_early_header(record)

    def read(self, record: Json) -> None:
        kind, time = record.get("type"), record.get("timestamp")
        payload = as_object(record.get("payload")) or record
        self._stamp = time, self._stamp[1] + 1 if time == self._stamp[0] else 0
        copied = self._is_copied(record, payload)
        if (kind == "session_meta" or _is_early_header(record)) and not copied:
            self._begin(payload, time)
            return
        session = self._current = self._current or self.session(self.file.stem[-36:], "codex")
        item = str(payload.get("type") if kind == "response_item" else kind)
        is_call = item.endswith(("_call", "_output"))
        if not (is_call or item in _ITEMS or kind in _EVENTS or "record_type" in record):
            self.file.unknown[item] += 1
            return
        if self.is_left_to_others(session):
            return
        key = "{}#{}".format(*self._stamp)
        session.at(key, time, self._step or key)
        if self._prompt and not copied:
            session.hear(self._prompt)
            self._prompt = None
        if kind == "turn_context":
            session.model, self._approval = first_label(payload, "model"), payload.get("approval_policy")
        elif kind == "event_msg":
            self._event(payload, session, copied)
        elif item == "message":
            self._message(payload, session, copied)
        elif is_call and not copied:
            self._step = self._step or key
            self._item(payload, session)

    def _begin(self, meta: Json, time: Any) -> None:
        spawn = as_object(as_object(as_object(meta.get("source")).get("subagent")).get("thread_spawn"))
        own = first_label(meta, "id") or self.file.stem
        if parent := first_label(spawn | meta, "parent_thread_id"):
            name = first_label(spawn | meta, "agent_nickname") or f"agent-{own[-8:]}"
            root = first_label(meta, "session_id")
            self._current = self.session(root if root and root != own else parent, name, own)
        else:
            self._current = self.session(own, "codex")
        self._current.tags["project"] = project_of(str(meta.get("cwd") or ""))
        self._meta, self._total, self._forked = meta, None, bool(meta.get("forked_from_id"))
        self._copied_until = epoch_seconds(time) if parent or self._forked else None

    def _is_copied(self, record: Json, payload: Json) -> bool:
        """Whether a fork or a sub-agent has this line from its parent."""
        start = self._meta.get("subagent_history_start_ordinal")
        if isinstance(start, int) and record.get("ordinal"):
            return bool(record["ordinal"] < start)
        if self._copied_until is None:
            return False
        moment = epoch_seconds(record.get("timestamp")) or 0
        # Both ids are UUIDv7, which sort by time.
        turn_id = str(payload.get("turn_id"))
        own_turn = turn_id[14:15] == "7" and turn_id >= str(self._meta.get("id"))
        # A fork's copy may be stamped anew. Any other is older than its file.
        self._forked |= record.get("type") == "session_meta"
        if own_turn or moment >= self._copied_until + _BURST_GAP_S * self._forked:
            self._copied_until = None
            return False
        self._copied_until = max(moment, self._copied_until)
        return True

    def _event(self, event: Json, session: Session, copied: bool) -> None:
        kind = event.get("type")
        if kind == "token_count" and (info := as_object(event.get("info"))):
            # The total is cumulative, and is often written twice.
            last, before = read_usage(info.get("last_token_usage")), self._total
            self._total = total = read_usage(info.get("total_token_usage") or info.get("last_token_usage"))
            if copied or total == before:
                return
            inherited = before is None and (session.delegated or self._forked)
            if inherited or total == last or (before and total.input < before.input):
                session.spend(last, self._stamp)
            else:
                session.spend(total.beyond(before or Usage()), self._stamp)
            self._step = None
            session.flush()
        elif kind in ("task_complete", "turn_complete", "turn_aborted", "error") and not copied:
            session.abandon_calls()
            if kind == "error" or event.get("error"):
                cause = (as_object(event.get("error")) or event).get("codex_error_info")
                session.ending = failure(cause if isinstance(cause, str) else None)

    def _message(self, item: Json, session: Session, copied: bool) -> None:
        text = read_content(item, "\n").text or ""
        if item.get("role") == "assistant":
            if not copied:
                session.say(text)
        elif item.get("role") != "user" or _NOT_TYPED.match(text):
            session.tell(text)
        elif copied:
            self._prompt = text
        else:
            session.hear(text)

    def _item(self, item: Json, session: Session) -> None:
        kind, call_id = str(item.get("type")), first_label(item, "call_id", "id")
        if kind.endswith("_output"):
            session.answer(_result(call_id, first_value(item, "output", "tools")))
        else:
            arguments = first_value(item, "arguments", "input", "action")
            call = Call(call_id, item.get("name") or kind.removesuffix("_call"), arguments)
            may_ask = self._approval == "untrusted" or (
                self._approval != "never" and "escalated" in as_text(arguments)
            )
            session.call(call, running=not may_ask and call.name not in _NEVER_HANG)
            # The provider runs these, and the log has no result.
            if kind in ("web_search_call", "image_generation_call"):
                session.close_call()


def _is_early_header(record: Json) -> bool:
    """The first releases wrote this, and then bare items."""
    return "instructions" in record and record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _result(call_id: str | None, output: Any) -> Result:
    if isinstance(output, list):
        output = text_of(output) or output
    wrapped = as_object(output)
    if "exit_code" in (metadata := as_object(wrapped.get("metadata"))):
        output = f"Exit code: {metadata['exit_code']}\nOutput:\n{wrapped.get('output')}"
    if not isinstance(output, str):
        return Result(call_id, None, output)
    head, mark, rest = output.partition("Output:\n")
    if mark and len(head) < 500:
        code = _EXIT_CODE.search(head)
        return Result(call_id, None, _BOOKKEEPING.sub("", head) + mark + rest, bool(code and int(code[1])))
    failed = output.startswith(("apply_patch verification failed", "failed to parse", "execution error"))
    return Result(call_id, None, output, failed or None)
