"""The rules under comparison. Each gives the first turn of a run on which it would raise an alarm."""

from collections.abc import Callable
from functools import partial

from benchmarks.evaluation import peers
from benchmarks.evaluation.cases import Event
from benchmarks.folding import fold
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy

Rule = Callable[[list[Event]], int | None]


def first_finding(policy: Policy, turns: list[Event]) -> int | None:
    """A closure of either severity, or a loop."""
    state = None
    for turn in turns:
        state, outputs = fold(state, validate_turn(turn), policy)
        for finding in outputs.findings:
            if finding.kind in ("closure", "loop"):
                return finding.turn
    return None


driftline: Rule = partial(first_finding, Policy())

CLOSURE_RULES: dict[str, Rule] = {
    "driftline": driftline,
    **{
        f"lab's `{name}`": partial(first_finding, Policy({"closure_rule": name}))
        for name in ("calibrated", "streak")
    },
}
LOOP_RULES: dict[str, Rule] = {
    "driftline": driftline,
    "OpenHands": peers.openhands,
    "OpenHands, thoughts ignored": partial(peers.openhands, thoughts=False),
    "OpenHands, with monologue": partial(peers.openhands, monologue=True),
    "Gemini CLI": peers.gemini_cli,
}
