"""mini-swe-agent's `.traj.json` files. Version 1 writes its commands in fences, and version 2 as calls."""

import re

from driftline.formats.logs.base import Json, text_of
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Message, Result, read_content
from driftline.formats.values import as_object, first_label, first_value, objects

_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n((?:[^`]++|`(?!``)|(?<!\n)`)*+)```")
_RETURN_CODE = re.compile(r"<returncode>(-?\d+)</returncode>")


class MiniSweAgent(SessionLog):
    name = "mini-swe-agent"

    @staticmethod
    def matches(record: Json) -> bool:
        if not isinstance(messages := record.get("messages"), list):
            return False
        if str(record.get("trajectory_format")).startswith("mini-swe-agent"):
            return True
        # The first releases did not name their format.
        texts = (each.get("content") for each in objects(messages[:6]) if each.get("role") == "user")
        return any(isinstance(text, str) and _RETURN_CODE.match(text) for text in texts)

    def read(self, record: Json) -> None:
        messages, info = objects(record["messages"]), as_object(record.get("info"))
        status = first_label(info, "exit_status")
        replies = [raw for raw in messages if _is_reply(raw)]
        if not replies and not status:
            return
        label = first_label(record, "instance_id")
        session = self.session(self.file.new_run_id(replies[:1], label=label), "mini-swe-agent")
        session.model = first_label(as_object(as_object(info.get("config")).get("model")), "model_name")
        # Older versions have only the run's cost.
        cost = read_usage(None, as_object(info.get("model_stats")).get("instance_cost")).cost_usd
        priced = any("cost" in as_object(raw.get("extra")) for raw in replies)
        share = 0 if priced else cost / max(len(replies), 1)
        for number, raw in enumerate(messages):
            extra = as_object(raw.get("extra"))
            session.at(number, extra.get("timestamp") or raw.get("timestamp"))
            response = as_object(extra.get("response")) or raw
            session.model = first_label(response, "model") or session.model
            session.spend(read_usage(response.get("usage"), extra.get("cost", share * _is_reply(raw))))
            if _is_reply(raw):
                session.abandon_calls()
                session.reply(_reply(raw, extra), running=True)
            elif raw.get("role") == "exit":
                status = status or first_label(extra, "exit_status")
            else:
                _feedback(
                    raw, extra, session, number <= 1 or ("interrupt_type" in extra and "User" in str(extra))
                )
        if status in ("LimitsExceeded", "TimeExceeded"):
            session.ending = failure(status, at_limit=True)
        elif status:
            session.ending = {} if status in ("Submitted", "KeyboardInterrupt") else failure(status)
        if status or not self.file.growing:
            self.close(session)


def _is_reply(raw: Json) -> bool:
    return raw.get("role") == "assistant" or raw.get("object") == "response"


def _reply(raw: Json, extra: Json) -> Message:
    items = [read_content(item, "\n") for item in objects(raw.get("output")) or [raw]]
    text = "\n".join(item.text for item in items if item.text)
    calls = [call for item in items for call in item.calls]
    if not calls:
        commands = [each.get("command") for each in objects(extra.get("actions"))]
        # With any other number of fences nothing is run.
        if "actions" not in extra and len(fences := _FENCE.findall(text)) == 1:
            commands = [fences[0].strip()]
        calls = [Call(None, "bash", {"command": command}) for command in commands]
    return Message("assistant", _FENCE.sub("", text).strip() if calls else text, calls)


def _feedback(raw: Json, extra: Json, session: Session, from_person: bool) -> None:
    content = first_value(raw, "content", "output")
    text = text_of(content) or ""
    call_id = first_label(raw, "tool_call_id", "call_id")
    if call_id or session.open_calls:
        written = _RETURN_CODE.search(text, 0, 2000)
        code = extra.get("returncode", int(written[1]) if written else None)
        session.answer(
            Result(call_id, None, text, bool(code) or text.startswith("The last command <command>"))
        )
    elif raw.get("role") == "user" and from_person:
        session.hear(text)
    else:
        session.tell(text)
