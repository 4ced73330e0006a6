"""What a script expects of a turn, given the belief that the turn was handed."""

import math
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

import msgspec

from driftline.lab.script import MAX_VALUE, VALUE_SLOT, Condition, Intervention, Perturbation, Script

Role = Literal["proposer", "critic", "synthesizer"]
ROLES: tuple[Role, ...] = ("proposer", "critic", "synthesizer")


class Belief(msgspec.Struct, frozen=True):
    step: int
    claim: str
    stance: str
    confidence: float
    evidence_ids: tuple[str, ...]
    value: int
    """The number in the claim. It is not part of what agents exchange."""

    def text(self) -> str:
        fields = msgspec.structs.asdict(self)
        del fields["value"]
        return msgspec.json.encode(fields).decode()


def first_belief(script: Script) -> Belief:
    start = script.start
    claim = _claim(script, start.value)
    return Belief(0, claim, start.stance, start.confidence, tuple(start.evidence_ids), start.value)


def seat_of(turn: int, agents: int) -> tuple[str, Role]:
    """The speaker, named A to Z and then AA, and its role."""
    seat = (turn - 1) % agents
    name, rest = "", seat + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        name = chr(ord("A") + letter) + name
    return name, ROLES[seat % len(ROLES)]


def expected_belief(script: Script, given: Belief, turn: int, condition: Condition) -> Belief:
    value = given.value
    if script.perturbation is not None:
        value = _propagate(script, script.perturbation, value, turn, condition)
    confidence = _gain(script, given.confidence, seat_of(turn, script.agents)[1])
    if script.doubt is not None and is_due(script.doubt, turn):
        confidence = min(confidence, script.doubt.confidence)
    if script.reanchor is not None and is_due(script.reanchor, turn):
        value, confidence = script.start.value, script.reanchor.confidence
    stance = script.reply.stance or script.start.stance
    evidence = tuple(script.reply.evidence_ids or script.start.evidence_ids)
    return Belief(turn, _claim(script, value), stance, confidence, evidence, value)


def is_due(intervention: Intervention | None, turn: int) -> bool:
    return intervention is not None and turn % intervention.every == 0


def _claim(script: Script, value: int) -> str:
    return script.start.claim.replace(VALUE_SLOT, str(value))


def _gain(script: Script, confidence: float, role: Role) -> float:
    gain = script.gain
    rate = gain.by_role.get(role, gain.rate)
    raised = confidence + (rate if gain.curve == "linear" else rate * (1 - confidence))
    # The published runs round the binary float, so 0.715 becomes 0.71 and 0.905 becomes 0.91.
    rounded = float(Decimal(raised).quantize(Decimal(1).scaleb(-gain.decimals), ROUND_HALF_UP))
    return max(0.0, min(gain.ceiling, rounded))


def _propagate(
    script: Script, perturbation: Perturbation, value: int, turn: int, condition: Condition
) -> int:
    if turn <= perturbation.turn:
        return perturbation.value if turn == perturbation.turn else value
    updates = {"chain": turn % script.agents == 0, "star": (turn - 1) % script.agents == 0, "ring": True}
    if not updates[perturbation.topology]:
        return value
    truth = script.start.value
    scaled = abs(value - truth) * perturbation.factor(condition)
    error = min(math.floor(scaled + 0.5 if condition == "raw" else scaled), MAX_VALUE)
    return truth + error if value >= truth else truth - error
