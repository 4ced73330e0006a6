"""Reads any provider's usage object into one set of counts."""

from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from driftline.events.policy import SystemPolicy
from driftline.events.turn import Turn
from driftline.observer.reading.words import name_words

_MAX_KEYS = 64
_MAX_COUNT = 10**12
# By a key's words, less "tokens" and "count".
_MEANINGS = {
    **dict.fromkeys(("input", "prompt", "request", "prompt eval"), "input"),
    **dict.fromkeys(("output", "completion", "response", "candidates", "eval"), "output"),
    **dict.fromkeys(
        ("cache read", "cached", "cached input", "cached prompt", "cached content", "prompt cache hit"),
        "read",
    ),
    **dict.fromkeys(("cache write", "cache creation"), "write"),
    # Anthropic and Bedrock count these beside the input, and Gemini its thoughts beside the output.
    "cache read input": "read beside",
    "cache creation input": "write beside",
    "cache write input": "write beside",
    **dict.fromkeys(("cache write h", "ephemeral h input"), "hour"),
    "thoughts": "thoughts",
    "total": "total",
}
_NESTED = frozenset(("usage", "usage metadata", "prompt details", "input details", "cache creation"))


class Usage(NamedTuple):
    total: int
    input: int = 0
    """It includes both cache counts."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""


def read_usage(tokens: int | dict[str, Any]) -> Usage:
    if isinstance(tokens, int):
        return Usage(tokens)
    counts: dict[str, int] = {}
    _gather(tokens, counts, 2)
    get = counts.get
    read = max(get("read", 0), get("read beside", 0))
    write = max(get("write", 0), get("write beside", 0))
    given, output = get("input", 0), get("output", 0) + get("thoughts", 0)
    # A proxy that adds OpenAI's keys to Anthropic's has put the cache into the input already.
    beside = "read" not in counts and ("read beside" in counts or "write beside" in counts)
    if beside or read + write > given:
        given += read + write
    return Usage(max(get("total", 0), given + output), given, output, read, write, min(get("hour", 0), write))


def turn_cost(turn: Turn, model: str | None, policy: SystemPolicy) -> float | None:
    """As its sender reports it, or else by the model's prices."""
    if turn.cost_usd is not None or not turn.tokens or not model:
        return turn.cost_usd
    usage = read_usage(turn.tokens)
    rates = policy.rates(model) if usage.input or usage.output else None
    return None if rates is None else rates.cost(*usage[1:])


def _gather(usage: dict[str, Any], counts: dict[str, int], depth: int) -> None:
    for key, value in islice(usage.items(), _MAX_KEYS):
        if (kind := type(value)) is int or kind is float:
            if 0 <= value <= _MAX_COUNT and (meaning := _MEANINGS.get(_plain(key[:_MAX_KEYS]))):
                counts.setdefault(meaning, int(value))
        elif kind is dict and depth and _plain(key[:_MAX_KEYS]) in _NESTED:
            _gather(value, counts, depth - 1)


@lru_cache(maxsize=512)
def _plain(key: str) -> str:
    return " ".join(word for word in name_words(key) if word not in ("token", "tokens", "count"))
