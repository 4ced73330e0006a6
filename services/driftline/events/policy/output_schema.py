"""Checks an output against a JSON Schema, in time that grows only with the output.

jsonschema matches patterns by backtracking, compares every pair for `uniqueItems`, and follows the branches
of a recursive schema without limit. Any of the three would let one output stop its partition for good.
"""

import re
import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from driftline.events.policy import patterns

# A step is one keyword applied to one value, or a hundred characters that it searches or quotes.
_STEPS = 50_000
_STEPS_A_BYTE = 2
_MOST_STEPS = 1_000_000
_BACKTRACKING_S = 0.25


@dataclass
class _Allowance:
    steps: int
    backtracking_s: float = _BACKTRACKING_S


_allowance = ContextVar[_Allowance]("allowance")


class OutputSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises ValueError if the schema is invalid or refers outside itself, which needs the network."""
        draft = validator_for(schema, default=Draft202012Validator)
        try:
            draft.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}") from None
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise ValueError(f"$ref {reference} is not within the schema") from None
        self._validator = _bounded(draft)(schema, registry=Registry())

    def broken_rule(self, output: Any) -> str | None:
        """The path of the first rule that it breaks. Raises TimeoutError past its allowance."""
        _allowance.set(_Allowance(min(_MOST_STEPS, _STEPS + _STEPS_A_BYTE * len(repr(output)))))
        error = next(self._validator.iter_errors(output), None)
        return None if error is None else "/".join(map(str, error.absolute_schema_path))


def _references(node: Any) -> list[str]:
    if isinstance(node, list):
        return [reference for item in node for reference in _references(item)]
    if not isinstance(node, dict):
        return []
    own = [node["$ref"]] if isinstance(node.get("$ref"), str) else []
    return own + _references(list(node.values()))


@cache
def _bounded(draft: Any) -> Any:
    scopes: dict[str, dict[str, Any]] = {}
    keywords = {name: _with_safe_parts(check, scopes) for name, check in draft.VALIDATORS.items()}
    keywords["uniqueItems"] = _unique_items
    bounded = extend(draft, {name: _counted(check) for name, check in keywords.items()})  # type: ignore[no-untyped-call]
    # Wherever a part of the schema names its draft, jsonschema would go back to its own validator.
    ours = {"validator_for": lambda schema, default: _bounded(validator_for(schema, default=draft))}
    bounded.evolve = _copy(bounded.evolve, bounded.evolve.__globals__ | ours)
    return bounded


def _with_safe_parts(function: Any, scopes: dict[str, dict[str, Any]]) -> Any:
    """A copy that finds our `search` under the name `re`. An application's own jsonschema stays as it is."""
    if (scope := scopes.get(function.__module__)) is None:
        scope = scopes[function.__module__] = dict(function.__globals__)
        for name, value in function.__globals__.items():
            if value is re:
                scope[name] = SimpleNamespace(search=_search)
            elif isinstance(value, FunctionType) and value.__module__.startswith("jsonschema._"):
                scope[name] = _with_safe_parts(value, scopes)
    copy = _copy(function, scope)
    # These give a list, in which each of the output's members is then looked up.
    return (lambda *arguments: set(copy(*arguments))) if "find_evaluated" in function.__name__ else copy


def _copy(function: Any, scope: dict[str, Any]) -> Any:
    return FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)


def _spend(steps: int) -> None:
    allowance = _allowance.get()
    allowance.steps -= steps
    if allowance.steps < 0:
        raise TimeoutError


def _counted(check: Callable[..., Any]) -> Callable[..., Any]:
    def counted(validator: Any, value: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        _spend(1)
        for error in check(validator, value, instance, schema) or ():
            if not error.schema_path:
                _spend(2 + len(error.message) // 100)
            yield error

    return counted


def _search(pattern: str, text: str) -> bool:
    _spend(1 + len(text) // 100)
    if (linear := patterns.search_linear(pattern, text)) is not None:
        return linear
    allowance, began = _allowance.get(), time.process_time()
    try:
        return patterns.search_backtracking(pattern, text, allowance.backtracking_s)
    finally:
        allowance.backtracking_s -= time.process_time() - began


def _unique_items(validator: Any, unique: bool, instance: Any, _: Any) -> Iterator[ValidationError]:
    if unique and validator.is_type(instance, "array") and len(set(map(_frozen, instance))) < len(instance):
        yield ValidationError("has items that repeat")


def _frozen(value: Any) -> Hashable:
    """Equal where JSON Schema calls two values equal: 1 is 1.0, and is not true."""
    _spend(1)
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else (isinstance(value, bool), value)
