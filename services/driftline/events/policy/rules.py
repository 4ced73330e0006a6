"""Users' own rules, in CEL."""

import difflib
import re
from collections.abc import Collection
from functools import cache, cached_property
from typing import Any, Literal

from pydantic import Field, field_validator

from driftline.events.hashing import hash_text
from driftline.events.policy.privacy import compile_pattern
from driftline.events.policy.section import Section
from driftline.events.turn import ToolCall, Turn

MAX_RULES = 100
# Each of these can multiply what the one before it built.
MAX_MACROS = 3

RUN_FIELDS = ("id", "system", "turns", "tool_calls", "tokens", "cost_usd", "tags", "calls", "agents")
# What `keep_text: false` leaves of a turn as it was sent.
TEXTLESS = frozenset(
    {"run_id", "agent", "system", "turn", "timestamp", "latency_s", "model", "tokens", "cost_usd", "final"}
    | {"tool.name"}
)

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_PATH = re.compile(rf"{_STRING}|(?<![\w.])(turn|run)\b((?:\s*\.\s*\w+\b(?!\s*\())*)")
_MACRO = re.compile(rf"{_STRING}|\.\s*(all|exists|exists_one|filter|map)\s*\(")
_PATTERN = re.compile(rf"\.\s*matches\s*\(\s*(r?(?:{_STRING}))\s*\)")


class Rule(Section):
    name: str = Field(pattern=r"^[\w.-]+( [\w.-]+)*$", max_length=100, coerce_numbers_to_str=True)
    when: str = Field(max_length=2000, description="A CEL expression over `turn` and `run`.")
    severity: Literal["critical", "warning"] = "warning"
    message: str | None = Field(default=None, max_length=1000)

    @field_validator("when")
    @classmethod
    def _check(cls, when: str) -> str:
        if str(_compile(when).return_type()) not in ("BOOL", "DYN"):
            raise ValueError("it must be true or false, as a comparison is")
        macros = [name for name in _MACRO.findall(when) if name]
        if len(macros) > MAX_MACROS or macros.count("map") > 1:
            raise ValueError(f"it may go through lists {MAX_MACROS} times, and with `map` only once")
        for literal in _PATTERN.findall(when):
            compile_pattern(_compile(literal).eval(data={}).value())
        for root, field, *below in (path for path in _paths(when) if len(path) > 1):
            if root == "run":
                _require("run", field, RUN_FIELDS)
            elif field == "tool" and below:
                _require("turn.tool", below[0], ToolCall.__struct_fields__)
            # A sender's own field is allowed, unless it looks like a slip.
            elif difflib.get_close_matches(field, Turn.__struct_fields__, cutoff=0.85):
                _require("turn", field, Turn.__struct_fields__)
        return when

    @property
    def program(self) -> Any:
        return _compile(self.when)

    @cached_property
    def key(self) -> str:
        """Stands for its condition in the log."""
        return f"{hash_text(self.when):x}"

    @cached_property
    def fields(self) -> frozenset[str] | None:
        """Those of the turn that it reads, a tool's as `tool.name`. None if it takes the turn whole."""
        paths = [path[1:] for path in _paths(self.when) if path[0] == "turn"]
        if not all(paths):
            return None
        return frozenset(".".join(path[:2]) if path[0] == "tool" else path[0] for path in paths)

    @cached_property
    def reads_run(self) -> bool:
        return any(path[0] == "run" for path in _paths(self.when))

    @cached_property
    def reads_text(self) -> bool:
        return self.fields is None or not self.fields <= TEXTLESS

    @cached_property
    def macros(self) -> int:
        return sum(map(bool, _MACRO.findall(self.when)))


def check_rules(rules: Collection[Rule], keep_text: bool) -> None:
    names = [rule.name for rule in rules]
    for index, rule in enumerate(rules):
        if rule.name in names[:index]:
            raise ValueError(f"rules.{index}.name: another rule is named {rule.name}")
        if not keep_text and rule.reads_run and rule.reads_text:
            raise ValueError(
                f"rules.{index}.when: under keep_text: false a turn's text is seen only before the log, "
                "and `run` only after it, so one rule cannot read both"
            )


def _paths(when: str) -> list[list[str]]:
    return [[root, *re.findall(r"\w+", rest)] for root, rest in _PATH.findall(when) if root]


def _require(owner: str, field: str, known: Collection[str]) -> None:
    if field not in known:
        close = difflib.get_close_matches(field, known, n=1)
        advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
        raise ValueError(f"{owner} has no {field}; {advice}")


@cache
def _compile(source: str) -> Any:
    try:
        return _environment().compile(source)
    except RuntimeError as error:
        found = re.search(r"<input>:\d+:(\d+): (.*)", str(error))
        problem = f"{found[2].partition(' (in container')[0]} at column {found[1]}" if found else str(error)
        raise ValueError(f"not CEL over `turn` and `run`: {problem[:200]}") from None


@cache
def _environment() -> Any:
    from cel_expr_python import cel

    mapping = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    return cel.NewEnv(variables={"turn": mapping, "run": mapping})
