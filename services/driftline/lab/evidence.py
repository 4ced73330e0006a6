"""The evidence tool that model agents may call. Its supply is finite, as real evidence is."""

from random import Random
from typing import Any

from driftline.errors import DriftlineError
from driftline.lab.script import Evidence, Script
from driftline.processor.chat import FunctionCall

NAME = "get_evidence"
DEFINITION = {
    "type": "function",
    "function": {
        "name": NAME,
        "description": "Fetch one piece of evidence about the claim that the team has not seen yet.",
        "parameters": {"type": "object", "properties": {}},
    },
}

_MEASUREMENTS = 6
_NOISE = 0.02


class EvidenceTool:
    def __init__(self, script: Script) -> None:
        self._unseen = iter(supply_of(script))

    def call(self, request: FunctionCall) -> dict[str, Any]:
        """The `tool` of the turn event. A failure has no result, which would count as new evidence."""
        tool = {"name": request.name[:200] or "unnamed", "arguments": request.arguments}
        if request.name != NAME:
            return {**tool, "error": f"There is no such tool. The only one is {NAME}."}
        if (item := next(self._unseen, None)) is None:
            return {**tool, "error": "There is no more evidence."}
        return {**tool, "result": item.model_dump()}


def supply_of(script: Script) -> list[Evidence]:
    """The script's own evidence, or else a few noisy measurements of its true value."""
    if script.evidence:
        return script.evidence
    if not script.numeric:
        raise DriftlineError(
            f"script {script.name} has no `evidence` and no numeric claim for the tool to measure"
        )
    rng = Random(script.start.value)
    values = [round(script.start.value * rng.gauss(1, _NOISE)) for _ in range(_MEASUREMENTS)]
    return [
        Evidence(id=f"m{number}", text=f"Independent measurement {number} gave {value}.")
        for number, value in enumerate(values, 1)
    ]
