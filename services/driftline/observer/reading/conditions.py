"""Holds a turn against the conditions of users' rules."""

import contextlib
import re
from functools import cached_property
from typing import Any

import orjson

from driftline.events.parsing import Arrival
from driftline.events.policy import SystemPolicy
from driftline.events.policy.rules import TEXTLESS, Rule
from driftline.events.turn import DEFAULT_SYSTEM

# CEL stops after this many rounds of a rule's macros, but each round may read all of the turn.
_MAX_ROUNDS = 10_000
MAX_COST = 100_000_000
"""Rounds times bytes, for one rule on one turn."""

# How CEL says that a key, a field, an item or a value is not there.
_ABSENT = re.compile(
    r"NOT_FOUND|\w+: (?:Applying SELECT|Invalid container|Index error|No matching.*null_type)"
)


class UnjudgedError(Exception):
    """Its message never quotes the turn."""


class Subject:
    """A turn as rules see it: with no nulls, and with JSON that came as text parsed."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._parsed: dict[str, Any] = {}

    def matches(self, rule: Rule, run: dict[str, Any] | None = None, with_text: bool = True) -> bool | None:
        """None if the rule reads something absent. Raises UnjudgedError."""
        turn = self._view(rule.fields if with_text else TEXTLESS)
        if rule.macros:
            text = orjson.dumps([turn, run])
            rounds = min(_MAX_ROUNDS, (text.count(b",") + 1) ** rule.macros)
            if rounds * len(text) * (1 + rule.when.count("+")) > MAX_COST:
                raise UnjudgedError("the turn is too large for a rule that goes through lists")
        try:
            result = rule.program.eval(data={"turn": turn, "run": run or {}})
        except RuntimeError:
            raise UnjudgedError(f"it went through more than {_MAX_ROUNDS:,} items") from None
        value, kind = result.value(), str(result.type())
        if kind == "BOOL":
            return bool(value)
        if kind == "ERROR" and _ABSENT.match(value):
            return None
        raise UnjudgedError("a value was not of the type that it expects")

    @cached_property
    def _event(self) -> dict[str, Any]:
        return {"system": DEFAULT_SYSTEM, **orjson.loads(self._body)}

    def _view(self, fields: frozenset[str] | None) -> dict[str, Any]:
        """Only what the rule reads, since CEL copies all that it is given."""
        tool = self._event.get("tool") or {}
        wanted = set(self._event) if fields is None else set(fields)
        if "tool" in wanted:
            wanted |= {f"tool.{name}" for name in tool}
        view: dict[str, Any] = {"tool": {}} if tool else {}
        for field in wanted - {"tool"}:
            owner, _, name = field.rpartition(".")
            source, target = (tool, view.get("tool", {})) if owner == "tool" else (self._event, view)
            if source.get(name) is not None:
                if field not in self._parsed:
                    self._parsed[field] = _parse(source[name])
                target[name] = self._parsed[field]
        return view


def judge_ahead(arrival: Arrival, policy: SystemPolicy) -> dict[str, bool] | None:
    """By key, the verdict of each rule that needs only the turn, for when its text will not reach the log."""
    subject, verdicts = Subject(arrival.body), {}
    # What one span of a call lacks, another may have.
    whole = arrival.turn.span is None or arrival.turn.tool is None
    for rule in policy.rules:
        if rule.reads_text and not rule.reads_run:
            with contextlib.suppress(UnjudgedError):
                if (verdict := subject.matches(rule)) is not None or whole:
                    verdicts[rule.key] = verdict is True
    return verdicts or None


def _parse(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            pass
    return value
