"""Inspect AI's logs. Each sample of each epoch is a run."""

from typing import Any

from driftline.formats.logs.base import Json, OpenFile, text_of
from driftline.formats.logs.endings import ending_of, failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import Usage, read_usage, total_of
from driftline.formats.messages import Call, Message, Result
from driftline.formats.values import as_object, first_label, objects

_ATTACHMENT = "attachment://"


class InspectAi(SessionLog):
    name = "Inspect AI"

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._eval: Json = {}

    @staticmethod
    def matches(record: Json) -> bool:
        if "epoch" in record:
            return "messages" in record and "target" in record
        return isinstance(record.get("eval"), dict) and "task" in record["eval"]

    def read(self, record: Json) -> None:
        self._eval = as_object(record.get("eval")) or self._eval
        for sample in [record] if "epoch" in record else objects(record.get("samples")):
            self._sample(sample)

    def _sample(self, sample: Json) -> None:
        task = first_label(self._eval, "task") or self.file.stem
        unique = first_label(self._eval, "eval_id", "task_id") or self.file.new_run_id()[-10:]
        session = self.session(
            f"{task}:{str(sample.get('id'))[:200]}:{sample.get('epoch')}:{unique}", "assistant"
        )
        session.model, session.tags["task"] = first_label(self._eval, "model"), task
        events = objects(sample.get("events"))
        origins = {_message_id(event): event for event in events if event.get("event") in ("model", "tool")}
        attachments = as_object(sample.get("attachments"))
        for number, raw in enumerate(objects(sample.get("messages"))):
            event = origins.get(raw["id"], {}) if raw.get("id") else {}
            created = self._eval.get("created") if number == 0 else None
            session.at(number, event.get("completed") or event.get("timestamp") or created or None)
            session.spend(_usage(as_object(event.get("output")).get("usage")))
            _message(_resolved(raw, attachments) if attachments else raw, session)
        session.spend_up_to(total_of(map(_usage, as_object(sample.get("model_usage")).values())))
        limits = [event for event in events if event.get("event") == "sample_limit"]
        limit = first_label(as_object(sample.get("limit")) or (limits or [{}])[-1], "type")
        if error := as_object(sample.get("error")):
            session.ending = ending_of(error.get("message"))
        else:
            session.ending = {} if limit in (None, "operator") else failure(f"{limit}_limit", at_limit=True)
        self.close(session)


def _message(raw: Json, session: Session) -> None:
    text = text_of(raw.get("content"))
    match raw.get("role"):
        case "assistant":
            calls = objects(raw.get("tool_calls"))
            session.abandon_calls()
            session.reply(
                Message("", text, [Call(c.get("id"), c.get("function"), c.get("arguments")) for c in calls])
            )
        case "tool":
            error = as_object(raw.get("error"))
            content = text or error.get("message") or raw.get("content")
            session.answer(Result(raw.get("tool_call_id"), raw.get("function"), content, bool(error)))
        case "user":
            session.hear(text)
        case _:
            session.tell(text)


def _usage(usage: Any) -> Usage:
    return read_usage(usage, as_object(usage).get("total_cost"))


def _message_id(event: Json) -> str | None:
    choice = (objects(as_object(event.get("output")).get("choices")) or [{}])[0]
    return first_label(event, "message_id") or first_label(as_object(choice.get("message")), "id")


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value
