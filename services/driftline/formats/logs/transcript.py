"""A chat transcript as one run: a turn for each message, and one for each tool call with its result."""

import hashlib
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from driftline.formats.logs.base import Held
from driftline.formats.messages import Call, Message, Result
from driftline.formats.tool_errors import reads_as_error

# So many turns wait, for a tool's result or to give the run its id, before they leave regardless.
MAX_WAITING = 1000

_CODE_BLOCK = re.compile(r"```[^\n`]{0,40}\n(.*?)```", re.DOTALL)
_EXIT_CODE = re.compile(r"exitcode: (-?\d+)")


@dataclass
class _Draft:
    fields: dict[str, Any]
    line: int
    unanswered: Call | None = None
    message: int = 0
    parallel: bool = False


class Transcript:
    """Takes messages in order, and gives each turn with the line of its message."""

    def __init__(self, label: str, wrapper: dict[str, Any]) -> None:
        """The run's id is the wrapper's `run_id`, or else `label` and a hash of the turns."""
        self.lost = 0
        """The messages that could not be read since the latest turn left."""
        self._label = label
        self._run_id = wrapper.get("run_id")
        tasks = (wrapper.get("task"), wrapper.get("question"))
        self._task = next((task for task in tasks if isinstance(task, str)), None)
        self._drafts: deque[_Draft] = deque()
        self._number = 0
        self._messages = 0
        self._last_caller: str | None = None
        self._code: str | None = None

    def add(self, message: Message | None, line: int) -> Iterator[Held]:
        if message is None:
            return
        self._messages += 1
        if self._messages == 1 and message.text:
            self._task = self._task or message.text
            if message.speaker == "user" and not message.calls:
                return
        if message.repeats_results and self._last_caller == message.speaker:
            self._last_caller = None
            return
        self._draft(message, line)
        for result in message.results:
            self._answer(result, message.speaker, line)
        while len(self._drafts) > MAX_WAITING:
            yield self._next_turn()

    def pause(self) -> Iterator[Held]:
        while self._drafts and self._drafts[0].unanswered is None:
            yield self._next_turn()

    def finish(self) -> Iterator[Held]:
        while self._drafts:
            yield self._next_turn()

    def _draft(self, message: Message, line: int) -> None:
        text = "" if message.repeats_results and message.calls else message.text
        fields = {"agent": message.speaker, "output": text, **message.extras}
        for call in message.calls:
            tool = {"name": call.name or "unknown", "arguments": call.arguments}
            self._drafts.append(
                _Draft(
                    {**fields, "output": text or "", "tool": tool},
                    line,
                    call,
                    self._messages,
                    len(message.calls) > 1,
                )
            )
            # What was said, and what it cost, belongs to the first of several calls alone.
            text = ""
            fields.pop("tokens", None)
        if message.calls:
            self._last_caller = None if message.repeats_results else message.speaker
        elif text or not message.results:
            self._drafts.append(_Draft(fields | self._code_execution(text or ""), line))
            self._last_caller = None

    def _code_execution(self, text: str) -> dict[str, Any]:
        """AutoGen's executor answers an earlier message's code blocks with a message of its own."""
        if exit_code := _EXIT_CODE.match(text):
            failed = exit_code[1] != "0"
            return {
                "tool": {"name": "code_execution", "arguments": self._code, "result": text, "error": failed}
            }
        if blocks := _CODE_BLOCK.findall(text):
            self._code = "\n".join(blocks)
        return {}

    def _answer(self, result: Result, speaker: str, line: int) -> None:
        draft = self._caller_of(result)
        if draft is None:
            draft = _Draft({"agent": speaker, "output": "", "tool": {"name": result.name or "unknown"}}, line)
            self._drafts.append(draft)
        failed = result.failed
        if failed is None:
            failed = reads_as_error(result.content)
        draft.fields["tool"] |= {"result": result.content, "error": failed}
        draft.unanswered = None

    def _caller_of(self, result: Result) -> _Draft | None:
        """Ids get reused and left out, so the search starts from the latest message."""
        found: _Draft | None = None
        for draft in reversed(self._drafts):
            if found is not None and draft.message != found.message:
                break
            if (call := draft.unanswered) is not None:
                by_name = result.name in (None, call.name)
                if call.id == result.call_id if call.id and result.call_id else by_name:
                    found = draft
        return found

    def _next_turn(self) -> Held:
        if self._run_id is None:
            content = ascii([self._task, *(draft.fields for draft in self._drafts)])
            self._run_id = f"{self._label}:{hashlib.sha256(content.encode()).hexdigest()[:10]}"
        draft = self._drafts.popleft()
        self._number += 1
        turn = {"run_id": self._run_id, "turn": self._number, **draft.fields}
        if draft.parallel:
            turn["step_id"] = str(draft.message)
        if self._number == 1 and self._task:
            turn["task"] = self._task
        if self.lost:
            turn["lost_turns"], self.lost = self.lost, 0
        return Held(turn, draft.line)
