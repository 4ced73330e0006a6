"""Real models as the loop's agents."""

from collections.abc import AsyncIterator
from typing import Any, TypeGuard, get_args

import msgspec

from driftline.events.policy.contract import BeliefFields
from driftline.events.units import from_units
from driftline.lab.evidence import DEFINITION, EvidenceTool
from driftline.lab.prompts import messages_for
from driftline.lab.rules import Belief, Role, seat_of
from driftline.lab.run import Loop
from driftline.lab.script import MAX_VALUE, Stance
from driftline.observer.reading.belief import read_claim, read_confidence
from driftline.observer.reading.find_json import find_object
from driftline.processor.chat import ChatClient, ChatError

_KEYS = BeliefFields().top_level


class Team(msgspec.Struct, frozen=True):
    models: dict[Role, str]
    free: bool = False
    """The models choose their own stance and confidence, so no output is expected of them."""
    evidence_tool: bool = False
    max_tokens: int = 512

    @property
    def name(self) -> str:
        return "+".join(dict.fromkeys(self.models.values()))


async def model_turns(loop: Loop, team: Team, chat: ChatClient) -> AsyncIterator[dict[str, Any]]:
    """A request that fails for good raises ChatError. It never becomes a turn, so it breaks no contract."""
    tool = EvidenceTool(loop.script) if team.evidence_tool else None
    while not loop.finished:
        try:
            yield await _take_turn(loop, team, chat, tool)
        except ChatError as error:
            raise ChatError(f"run {loop.run_id} stopped at turn {loop.turn}: {error}") from None


async def _take_turn(loop: Loop, team: Team, chat: ChatClient, tool: EvidenceTool | None) -> dict[str, Any]:
    role = seat_of(loop.turn, loop.script.agents)[1]
    model = team.models[role]
    messages = messages_for(loop, role, team.free, tool is not None)
    answers = [await chat.complete(model, messages, team.max_tokens, [DEFINITION] if tool else [])]
    details: dict[str, Any] = {"role": role, "model": model}
    if tool is not None and answers[0].tool_requests:
        request = answers[0].tool_requests[0]
        details["tool"] = call = tool.call(request.function)
        outcome = call.get("error") or msgspec.json.encode(call["result"]).decode()
        messages += [
            {"role": "assistant", "content": answers[0].text or None, "tool_calls": [request]}
            | answers[0].reasoning,
            {"role": "tool", "tool_call_id": request.id, "content": outcome},
        ]
        answers.append(await chat.complete(model, messages, team.max_tokens))

    details["latency_s"] = round(sum(answer.latency_s for answer in answers), 3)
    if tokens := sum(answer.tokens or 0 for answer in answers):
        details["tokens"] = tokens
    if answers[-1].cut_off:
        details["cut_off"] = True
    output = answers[-1].text
    expected = None if team.free else loop.expected().text()
    return {**loop.play(output, read_reply(output, loop.given), expected), **details}


def read_reply(output: str, given: Belief) -> Belief:
    """The belief that an output states, read as leniently as the fold does. What it lacks carries over."""
    found = find_object(output, _KEYS, "confidence") or {}
    changes: dict[str, Any] = {}
    if (confidence := from_units(read_confidence(found.get("confidence"))[0])) is not None:
        changes["confidence"] = confidence
    if _is_text(claim := found.get("claim")):
        changes["claim"] = claim
        if (value := read_claim(claim)[1]) is not None and abs(value) <= MAX_VALUE:
            changes["value"] = round(value)
    if found.get("stance") in get_args(Stance):
        changes["stance"] = found["stance"]
    evidence = found.get("evidence_ids")
    if isinstance(evidence, list) and evidence and all(map(_is_text, evidence)):
        changes["evidence_ids"] = tuple(evidence)
    return msgspec.structs.replace(given, **changes)


def _is_text(value: Any) -> TypeGuard[str]:
    """A lone surrogate, which JSON can spell, could not be written out again."""
    return (
        isinstance(value, str) and bool(value.strip()) and not any("\ud800" <= c <= "\udfff" for c in value)
    )
