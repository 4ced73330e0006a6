"""What a reply used, in one shape whichever tool counted it."""

from typing import Any, NamedTuple

from driftline.formats.values import as_object, first_count, first_value

_INPUT = ("prompt_tokens", "input_tokens", "input", "promptTokens", "tokens_sent")
_OUTPUT = ("completion_tokens", "output_tokens", "output", "completionTokens", "tokens_received")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHE_READ = (
    *("cache_read_input_tokens", "cached_input_tokens", "cached_tokens", "cached", "cache_read"),
    *("cache_read_tokens", "input_tokens_cache_read", "input_cache_read", "input_cached_tokens"),
    "prompt_details.cache_read",
)
_CACHE_WRITE = (
    *("cache_creation_input_tokens", "cache_creation", "cache_write_tokens", "input_tokens_cache_write"),
    *("input_cache_creation", "prompt_details.cache_write"),
)


class Usage(NamedTuple):
    input: int = 0
    """Both cache counts are part of it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage._make(a + b for a, b in zip(self, other, strict=True))

    def beyond(self, other: "Usage") -> "Usage":
        return Usage._make(max(a - b, 0) for a, b in zip(self, other, strict=True))

    def add_to(self, turn: dict[str, Any]) -> None:
        if self.input or self.output:
            had = turn.get("tokens", {})
            turn["tokens"] = {key: had.get(key, 0) + self[at] for at, key in enumerate(self._fields[:4])}
        # Tools write 0 for a model whose price they do not know.
        if self.cost_usd:
            turn["cost_usd"] = turn.get("cost_usd", 0) + self.cost_usd


def read_usage(value: Any, cost_usd: Any = None) -> Usage:
    """Where the tool gives a total, input and output add up to it."""
    raw = as_object(value)
    raw = as_object(first_value(raw, *_DETAILS)) | raw
    given, output = first_count(raw, *_INPUT) or 0, first_count(raw, *_OUTPUT) or 0
    read, written = first_count(raw, *_CACHE_READ) or 0, first_count(raw, *_CACHE_WRITE) or 0
    if total := first_count(raw, "total_tokens", "total", "totalTokens"):
        if given + read + written + output + (first_count(raw, "thoughts") or 0) <= total:
            given += read + written
        given = min(given if given or output else total, total)
        output = total - given
    elif "input_tokens" in raw and (raw.keys() & {"cache_read_input_tokens", "cache_creation_input_tokens"}):
        # Anthropic counts the cache beside the input.
        given += read + written
    read = min(read, given)
    cost = cost_usd if type(cost_usd) in (int, float) and 0 < cost_usd < 1e9 else 0
    return Usage(given, output, read, min(written, given - read), cost)
