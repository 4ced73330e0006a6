"""OpenHands' events, as a saved trajectory, a folder of them, or the `history` of an evaluation's output."""

from collections.abc import Iterable
from typing import Any

from driftline.formats.logs.base import Json, OpenFile
from driftline.formats.logs.endings import ending_of
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Result, read_content
from driftline.formats.values import as_object, first_label, first_value, objects

_NOT_CALLS = ("null", "recall", "change_agent_state", "condensation", "condensation_request")
_NOT_ARGUMENTS = ("thought", "confirmation_state", "security_risk")


class OpenHands(SessionLog):
    name = "OpenHands"

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._current: Session | None = None
        self._array = self._events = 0

    @staticmethod
    def matches(record: Json) -> bool:
        return _is_event(record) or any(map(_is_event, _history(record)[:1]))

    def read(self, record: Json) -> None:
        if _is_event(record):
            if self._current is None or self._array != self.file.scanner.arrays:
                self._array = self.file.scanner.arrays
                self._current = self._begin(self.file.stem, record)
            self._event(record, self._current)
            return
        events = _history(record)
        session = self._begin(first_label(record, "instance_id") or self.file.stem, events[0])
        for event in events:
            self._event(event, session)
        session.ending = ending_of(record["error"]) if record.get("error") else session.ending or {}
        self.close(session)

    def pause(self) -> Iterable[Json]:
        if self._current is not None and self._current.ending is not None:
            self._current.finish()
        return super().pause()

    def _begin(self, label: str, first: Json) -> Session:
        self._events = 0
        return self.session(self.file.new_run_id(first, self._array, label=label), "openhands")

    def _event(self, event: Json, session: Session) -> None:
        metadata = as_object(event.get("tool_call_metadata"))
        response = as_object(metadata.get("model_response"))
        self._events += 1
        session.at(self._events, event.get("timestamp"), response.get("id"))
        if "action" not in event:
            _observation(event, session)
            return
        action, arguments = event["action"], as_object(event.get("args"))
        if action == "system" or (action == "message" and event.get("source") != "agent"):
            (session.tell if action == "system" else session.hear)(first_label(arguments, "content"))
        elif (metadata or event.get("source") == "agent") and action not in _NOT_CALLS:
            session.model = first_label(response, "model") or session.model
            session.spend(read_usage(response.get("usage")), response.get("id"))
            session.spend(
                read_usage(None, as_object(event.get("llm_metrics")).get("accumulated_cost")), "cost"
            )
            session.say(
                first_label(arguments, "content" if action == "message" else "final_thought", "thought")
            )
            if action != "message" or metadata:
                call = Call(f"event {event.get('id')}", metadata.get("function_name") or action, None)
                call.arguments = _arguments(arguments, response, metadata.get("tool_call_id"))
                asks = arguments.get("confirmation_state") == "awaiting_confirmation"
                session.call(call, running=not asks and action != "delegate")
                if action in ("finish", "reject", "message"):
                    session.close_call()
            session.flush()
            if action == "delegate":
                session.agent = first_label(arguments, "agent") or session.agent
            elif action == "finish":
                session.agent, session.ending = "openhands", {}


def _observation(event: Json, session: Session) -> None:
    kind, extras = event.get("observation"), as_object(event.get("extras"))
    if kind == "agent_state_changed":
        if extras.get("agent_state") == "error":
            session.ending = ending_of(extras.get("reason") or "")
    elif session.find_call(cause := f"event {event.get('cause')}"):
        code = first_value(as_object(extras.get("metadata")) | extras, "exit_code")
        # -1 is a command that is still running.
        failed = kind == "error" or extras.get("error") is True or str(code) not in ("None", "0", "-1")
        failed = failed or (event.get("success") is False and code is None)
        session.answer(Result(cause, None, event.get("content"), failed or (None if code is None else False)))
    elif kind != "null":
        session.tell(
            "\n".join(text for text in (event.get("content"), *extras.values()) if isinstance(text, str))
        )


def _arguments(arguments: Json, response: Json, call_id: Any) -> Any:
    """As the model wrote them, if the log has that."""
    for choice in objects(response.get("choices")):
        for call in read_content(as_object(choice.get("message")), "").calls:
            if call.id == call_id:
                return call.arguments
    return {key: value for key, value in arguments.items() if key not in _NOT_ARGUMENTS}


def _is_event(record: Json) -> bool:
    if "source" not in record:
        return False
    is_action = isinstance(record.get("action"), str) and "args" in record
    return is_action or (isinstance(record.get("observation"), str) and "extras" in record)


def _history(record: Json) -> list[Json]:
    """Early versions paired each action with its observation."""
    events = first_value(record, "history", "trajectory")
    return [event for item in events for event in objects(item)] if isinstance(events, list) else []
