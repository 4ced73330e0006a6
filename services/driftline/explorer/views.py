"""A replayed turn as the page shows it. The live explorer and the report both send these."""

from typing import Any

import msgspec
from xxhash import xxh32_intdigest

from driftline.events.outputs import Signals
from driftline.events.policy import CorridorSpec, SystemPolicy
from driftline.observer.detectors.corridor.corridor import LIMITS
from driftline.observer.reading.belief import belief_values
from driftline.observer.reading.find_json import find_object
from driftline.observer.step import Step

_GIST_CHARS = 140
_BELIEF_CHARS = 2000
_MAX_FIELDS = 40
_ONE_LINE_CHARS = 100
_BELIEF_KEYS = ("claim", "stance", "confidence", "evidence_ids")
_FACTS = {
    "event_id", "timestamp", "latency_s", "parent_turn", "ground_truth", "model", "tokens", "final",
    "content", "cost_usd",
}  # fmt: skip
_LAID_OUT = ("input", "output", "arguments", "result", "error", "interaction")
_NOT_IN_ROWS = {"run_id", "system", "chain", "contract_reason", "schema_version"}

ROW_FIELDS = (
    "gist",
    "tool",
    "tool_failed",
    "likeness",
    *(name for name in Signals.__struct_fields__ if name not in _NOT_IN_ROWS),
)
"""A row is a list of these values, because a long run would otherwise be mostly field names."""


class Rules(msgspec.Struct):
    """What a policy says about the values on the page."""

    contract: str
    objective: str
    closure_rule: str
    positive_lock_in: float
    corridor_enforced: bool
    limits: dict[str, float | None]


class TurnText(msgspec.Struct, omit_defaults=True):
    """The part of a turn that is fetched only when it is selected."""

    chain: str
    contract_reason: str | None = None
    texts: dict[str, str] = {}
    fields: dict[str, list[tuple[str, str]]] = {}
    """Those of the texts that are JSON objects, key by key, with their own texts unescaped."""
    belief: dict[str, str] = {}
    facts: dict[str, str] = {}
    clipped: dict[str, int] = {}
    """The whole length in bytes of each field that was cut to fit the log."""
    shortened: dict[str, int] = {}
    """The whole length in characters of each text that was cut for a report, or for a first look."""


def rules_of(policy: SystemPolicy) -> Rules:
    spec = policy.corridor or CorridorSpec()
    return Rules(
        contract=policy.contract,
        objective=policy.objective,
        closure_rule=policy.closure_rule,
        positive_lock_in=policy.trajectory.positive_lock_in,
        corridor_enforced=policy.corridor is not None,
        limits={name: getattr(spec, limit.key) for name, limit in LIMITS.items()},
    )


def view_turn(step: Step) -> tuple[list[Any], TurnText]:
    turn, signals, tool = step.turn, step.signals, step.turn.tool
    texts = {
        "input": turn.input,
        "output": turn.output,
        "expected": turn.expected,
        "injected": turn.injected,
        "task": turn.task,
        "context": turn.context,
    }
    if tool is not None:
        error = None if isinstance(tool.error, bool) else tool.error or None
        texts |= {"arguments": tool.arguments, "result": tool.result, "error": error}
    if turn.interaction is not None:
        texts["interaction"] = msgspec.to_builtins(turn.interaction)
    text = TurnText(
        chain=signals.chain,
        contract_reason=signals.contract_reason,
        texts={name: _as_text(value, indent=True) for name, value in texts.items() if value is not None},
        fields={name: fields for name in _LAID_OUT if (fields := _fields(texts.get(name)))},
        belief=_belief(step),
        facts={
            name: _as_text(value)[:_BELIEF_CHARS]
            for name in sorted(_FACTS)
            if (value := getattr(turn, name)) is not None
        },
        clipped={name: clip.length for name, clip in (turn.clipped or {}).items()},
    )
    activity = step.reading.activity
    failed = tool is not None and activity is not None and activity.failed
    own = [_gist(step, text), tool and tool.name, failed, _likeness(step)]
    return with_signals(own, signals), text


def with_signals(row: list[Any], signals: Signals) -> list[Any]:
    return row[:4] + [getattr(signals, name) for name in ROW_FIELDS[4:]]


def shorten(text: TurnText, chars: int) -> TurnText:
    for name, value in text.texts.items():
        if len(value) > chars:
            text.texts[name], text.shortened[name] = value[:chars], len(value)
            if fields := text.fields.get(name):
                text.fields[name] = [(key, each[:chars]) for key, each in fields]
    return text


def _likeness(step: Step) -> int | None:
    """Equal for turns that repeat one another, which the page folds. None where that cannot be known."""
    turn, activity = step.turn, step.reading.activity
    if turn.tool is not None:
        if activity is None or activity.call is None or activity.result is None:
            return None
        return xxh32_intdigest(_as_text([turn.agent, str(activity.call), str(activity.result)]).encode())
    if not turn.output or turn.content is not None or step.reading.has_belief:
        return None
    return xxh32_intdigest(_as_text([turn.agent, turn.input, turn.output]).encode())


def _fields(value: Any) -> list[tuple[str, str]]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return []
    if not isinstance(value, dict) or len(value) > _MAX_FIELDS:
        return []
    return [
        (key[:_GIST_CHARS], line if len(line := _as_text(each)) <= _ONE_LINE_CHARS else _as_text(each, True))
        for key, each in value.items()
    ]


def _belief(step: Step) -> dict[str, str]:
    """The belief's words, which the fold keeps only as hashes."""
    if not step.reading.has_belief:
        return {}
    turn, fields = step.turn, step.policy.belief_fields
    found = find_object(turn.output or "", fields.top_level, fields.confidence.partition(".")[0])
    belief = {}
    for key, value in zip(_BELIEF_KEYS, belief_values(found or {}, fields)[1:], strict=True):
        if (given := getattr(turn.belief, key, None)) is not None:
            value = given
        if isinstance(value, list) and key == "evidence_ids":
            value = ", ".join(map(_as_text, value))
        if value not in (None, ""):
            belief[key] = _as_text(value)[:_BELIEF_CHARS]
    return belief


def _gist(step: Step, text: TurnText) -> str:
    """One line, for a plot and for a turn whose text has not come."""
    tool = step.turn.tool
    if tool is not None:
        words = "" if tool.arguments is None else _as_text(tool.arguments)
    else:
        words = text.belief.get("claim") or step.turn.output or ""
    if not words and (given := step.turn.interaction) is not None:
        words = (given.type or "interaction") + (f" with {given.counterparty}" if given.counterparty else "")
    line = " ".join(words[: _GIST_CHARS * 4].split())
    return line if len(line) <= _GIST_CHARS else f"{line[:_GIST_CHARS]}…"


def _as_text(value: Any, indent: bool = False) -> str:
    """JSON becomes text here, since a browser would round its large integers."""
    if isinstance(value, str):
        return value
    try:
        return msgspec.json.format(msgspec.json.encode(value), indent=2 if indent else -1).decode()
    except (RecursionError, UnicodeError):
        return "(nested too deeply to show)"
