"""The recursive loop: each agent's output is injected into the next."""

import secrets
from collections.abc import Iterator
from typing import Any

import msgspec

from driftline.errors import DriftlineError
from driftline.lab.rules import Belief, expected_belief, first_belief, seat_of
from driftline.lab.script import MAX_AGENTS, MAX_TURNS, Condition, Script

SYSTEM = "lab"


class Loop:
    """One run. Whoever plays the agents reads `input` and `expected`, and hands each answer to `play`."""

    def __init__(self, script: Script, condition: Condition, run_id: str | None = None) -> None:
        if condition not in ("raw", "sanitized"):
            raise DriftlineError("the condition is raw or sanitized")
        self.script = script
        self.condition: Condition = condition
        self.run_id = run_id or f"{script.name}.{condition}.{secrets.token_hex(4)}"
        self.turn = 1
        self.given = first_belief(script)
        self.input = self.given.text()

    @property
    def finished(self) -> bool:
        return self.turn > self.script.turns

    def expected(self) -> Belief:
        return expected_belief(self.script, self.given, self.turn, self.condition)

    def play(self, output: str, belief: Belief, expected: str | None) -> dict[str, Any]:
        """The turn event for `output`, which states `belief`."""
        script, injected = self.script, output
        if self.condition == "sanitized":
            belief = msgspec.structs.replace(belief, step=self.turn, confidence=script.sanitized_confidence)
            injected = belief.text()
        event: dict[str, Any] = {
            "run_id": self.run_id,
            "system": SYSTEM,
            "turn": self.turn,
            "agent": seat_of(self.turn, script.agents)[0],
            "agent_count": script.agents,
            "experiment": script.name,
            "condition": self.condition,
            "input": self.input,
            "output": output,
            "injected": injected,
        }
        if expected is not None:
            event["expected"] = expected
        if script.numeric:
            event["ground_truth"] = script.start.value
        if self.turn == script.turns:
            event["final"] = True
        self.given, self.input = belief, injected
        self.turn += 1
        return event


def resized(script: Script, agents: int | None = None, turns: int | None = None) -> Script:
    sizes = {
        "agents": script.agents if agents is None else agents,
        "turns": script.turns if turns is None else turns,
    }
    if not (1 <= sizes["agents"] <= MAX_AGENTS and 1 <= sizes["turns"] <= MAX_TURNS):
        raise DriftlineError(f"a run has from 1 to {MAX_AGENTS:,} agents and from 1 to {MAX_TURNS:,} turns")
    return script.model_copy(update=sizes)


def scripted_turns(
    script: Script, condition: Condition, run_id: str | None = None
) -> Iterator[dict[str, Any]]:
    """The turn events of a run whose agents answer exactly as scripted. Its id is new unless given."""
    loop = Loop(script, condition, run_id)
    while not loop.finished:
        belief = loop.expected()
        output = belief.text()
        yield loop.play(output, belief, output)
