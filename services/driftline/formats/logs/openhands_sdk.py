"""The events of OpenHands' SDK, which saves a file for each, beside a `base_state.json` with the usage."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from driftline.formats.logs.base import Json, OpenFile, load_beside, text_of
from driftline.formats.logs.endings import ending_of
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import Usage, read_usage, total_of
from driftline.formats.messages import Call, Result
from driftline.formats.values import as_object, first_label, first_value, objects

_KINDS = (
    "SystemPromptEvent",
    "MessageEvent",
    "ActionEvent",
    "ObservationEvent",
    "ConversationStateUpdateEvent",
)
_NOTES = (
    "ConversationStateUpdateEvent",
    "PauseEvent",
    "CondensationRequest",
    "TokenEvent",
    "HookExecutionEvent",
)
# What the SDK asks the model to add to every call, for people to read.
_NOT_ARGUMENTS = ("kind", "summary", "security_risk")


class OpenHandsSdk(SessionLog):
    name = "OpenHands SDK"
    typed_lines = True

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._folder = file.path.parents[1 if file.path.parent.name == "events" else 0]
        self._state = load_beside(self._folder / "base_state.json")
        self._current: Session | None = None
        self._metrics = objects(
            list(as_object(as_object(self._state.get("stats")).get("usage_to_metrics")).values())
        )

    @staticmethod
    def matches(record: Json) -> bool:
        return record.get("kind") in _KINDS and "source" in record

    @cached_property
    def _replies(self) -> dict[Any, Usage]:
        replies = {}
        for metrics in self._metrics:
            usages, costs = objects(metrics.get("token_usages")), objects(metrics.get("costs"))
            for usage, cost in zip(
                usages, costs if len(costs) == len(usages) else [{}] * len(usages), strict=True
            ):
                replies[usage.get("response_id")] = read_usage(usage, cost.get("cost"))
        return replies

    def read(self, record: Json) -> None:
        if (session := self._current) is None:
            named = self._folder.name if "events" in self.file.path.parts[-2:] else None
            session = self._current = self.session(named or self.file.new_run_id(record), "openhands")
            session.model = first_label(as_object(as_object(self._state.get("agent")).get("llm")), "model")
        reply = first_label(record, "llm_response_id")
        session.at(record.get("id") or self.file.scanner.line, record.get("timestamp"), reply)
        if reply in self._replies:
            session.spend(self._replies[reply], reply)
        call_id, name = first_label(record, "tool_call_id"), first_label(record, "tool_name")
        match record.get("kind"):
            case "SystemPromptEvent" | "Condensation":
                session.tell(
                    text_of(
                        [record.get("system_prompt"), record.get("dynamic_context"), record.get("summary")]
                    )
                )
            case "MessageEvent":
                text = text_of(as_object(record.get("llm_message")).get("content"))
                (session.say if record["source"] == "agent" else session.hear)(text)
                session.flush()
            case "ActionEvent":
                written = as_object(record.get("tool_call")).get("arguments")
                given = as_object(written) or as_object(record.get("action"))
                arguments = {key: value for key, value in given.items() if key not in _NOT_ARGUMENTS}
                session.say(text_of(record.get("thought")))
                asks = self._state.get("execution_status") == "waiting_for_confirmation"
                session.call(Call(call_id, name, arguments if given else written), running=not asks)
            case "ObservationEvent":
                seen = as_object(record.get("observation"))
                failed = bool(seen.get("is_error")) or seen.get("exit_code") not in (None, 0, -1)
                session.answer(
                    Result(call_id, name, text_of(first_value(seen, "content", "output")) or seen, failed)
                )
                session.ending = {} if name == "finish" else None
            case "AgentErrorEvent" | "UserRejectObservation":
                session.answer(
                    Result(call_id, name, first_value(record, "error", "rejection_reason"), "error" in record)
                )
            case "ConversationErrorEvent":
                session.ending = ending_of(record.get("code"))
            case kind if kind not in _NOTES:
                self.file.unknown[str(kind)] += 1

    def pause(self) -> Iterable[Json]:
        return self.finish() if self._current and self._current.ending is not None else super().pause()

    def finish(self) -> Iterable[Json]:
        """The totals also have what the condenser used. They are not those of a single event's file."""
        if self._current is not None and self.file.path.is_dir():
            totals = (
                read_usage(each.get("accumulated_token_usage"), each.get("accumulated_cost"))
                for each in self._metrics
            )
            self._current.spend_up_to(total_of(totals))
        return super().finish()
