"""The features of a run that a risk is learned from. Fitting and scoring both take them from here."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from driftline.events.outputs import Summary
from driftline.events.policy.risk import Place
from driftline.events.turn import REDACTED
from driftline.observer.step import Step

LATEST = "last"
"""Starts the name of a count or a place that each turn replaces, where the others add up."""

_WORD = re.compile(r"[^\W\d]{2,24}")
# An answer lies in a message's last words, and may be a number or a letter.
_TOKEN = re.compile(r"\w{1,24}")


def turn_words(step: Step) -> Iterator[tuple[Place, list[str]]]:
    turn = step.turn
    if said := _text(turn.output):
        yield "said", _WORD.findall(_ends(said, 600))
        yield "last_said", _TOKEN.findall(said[-400:].lower())
    if turn.tool is not None:
        outcome = turn.tool.error if turn.tool.result is None else turn.tool.result
        yield "arguments", _WORD.findall(_ends(_text(turn.tool.arguments), 300))
        yield "last_result", _WORD.findall(_ends(_text(outcome), 150))


def turn_counts(step: Step, with_text: bool) -> dict[str, float]:
    turn, activity = step.turn, step.reading.activity
    counts: dict[str, float] = {f"turns by {turn.agent}": 1, "last turn is a call": turn.tool is not None}
    if turn.tool is not None:
        counts["last call failed"] = activity is not None and activity.failed
    if with_text and (said := len(_text(turn.output))):
        counts["characters said"] = counts["last message's characters"] = said
    return counts


def run_counts(run: Summary) -> dict[str, float]:
    counts: dict[str, float] = {"turns": run.turns, "tool calls": run.tool_calls, "tokens": run.tokens or 0}
    counts["tool errors"] = sum(errors for _, errors in run.tools.values())
    for name, (calls, errors) in run.tools.items():
        counts[f"calls to {name}"], counts[f"errors from {name}"] = calls, errors
    counts |= {f"finding {each.kind}": 1 for each in run.findings}
    counts |= {f"sign {each.name}": 1 for each in run.signs}
    if run.model:
        counts[f"model {run.model}"] = 1
    return counts


def add_count(counts: dict[str, float], name: str, value: float) -> None:
    counts[name] = float(value) if name.startswith(LATEST) else counts.get(name, 0.0) + value


def _text(value: Any) -> str:
    if value is None or value == REDACTED:
        return ""
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def _ends(text: str, chars: int) -> str:
    return (text if len(text) <= 2 * chars else f"{text[:chars]} {text[-chars:]}").lower()
