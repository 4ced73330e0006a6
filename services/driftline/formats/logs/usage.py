"""What a reply used, in one shape whichever tool counted it."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

from driftline.formats.values import as_object, first_count, first_value

_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
# For each count its names, of which the first that is there holds.
_KEYS = {
    "input": "prompt_tokens input_tokens input promptTokens tokens_sent",
    "output": "completion_tokens output_tokens output completionTokens tokens_received",
    "read": "cache_read_input_tokens cached_input_tokens cached_tokens cached cache_read cache_read_tokens "
    "input_tokens_cache_read input_cache_read input_cached_tokens prompt_details.cache_read",
    "written": "cache_creation_input_tokens cache_creation cache_write_tokens input_tokens_cache_write "
    "input_cache_creation prompt_details.cache_write",
    "for an hour": "ephemeral_1h_input_tokens",
    "thoughts": "thoughts",
    "total": "total_tokens total totalTokens",
}
_MEANINGS = {key: meaning for meaning, keys in _KEYS.items() for key in keys.split()}
_RANKS = {key: rank for rank, key in enumerate(_MEANINGS)}


class Usage(NamedTuple):
    input: int = 0
    """Both cache counts are part of it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""

    def plus(self, other: "Usage") -> "Usage":
        return Usage._make(map(operator.add, self, other))

    def beyond(self, other: "Usage") -> "Usage":
        return Usage._make([a - b if a > b else 0 for a, b in zip(self, other, strict=True)])

    def add_to(self, turn: dict[str, Any]) -> None:
        if self.input or self.output:
            tokens = turn.setdefault("tokens", {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0})
            for key, count in zip(self._fields, self, strict=True):
                if count and key != "cost_usd":
                    tokens[key] = tokens.get(key, 0) + count
        # Tools write 0 for a model whose price they do not know.
        if self.cost_usd:
            turn["cost_usd"] = turn.get("cost_usd", 0) + self.cost_usd


def total_of(usages: Iterable[Usage]) -> Usage:
    return functools.reduce(Usage.plus, usages, Usage())


def read_usage(value: Any, cost_usd: Any = None) -> Usage:
    """Where the tool gives a total, input and output add up to it."""
    raw = as_object(value)
    raw = as_object(first_value(raw, *_DETAILS)) | as_object(raw.get("cache_creation")) | raw
    counts = {}
    for key in sorted(raw.keys() & _MEANINGS.keys(), key=_RANKS.__getitem__, reverse=True):
        if (count := first_count(raw, key)) is not None:
            counts[_MEANINGS[key]] = count
    given, output, read, written, for_an_hour, thoughts, total = (counts.get(name, 0) for name in _KEYS)
    if total:
        if "input" not in counts:
            given = max(total - output - thoughts, 0)
        elif given + read + written + output + thoughts <= total:
            given += read + written
        given = min(given, total)
        output = total - given
    elif "input_tokens" in raw and (raw.keys() & {"cache_read_input_tokens", "cache_creation_input_tokens"}):
        # Anthropic counts the cache beside the input.
        given += read + written
    read = min(read, given)
    return Usage(
        given, output, read, min(written, given - read), _dollars(cost_usd), min(for_an_hour, written)
    )


def _dollars(value: Any) -> float:
    try:
        return cost if value and 0 < (cost := float(value)) < 1e9 else 0
    except (TypeError, ValueError):
        return 0
