"""A step's tokens, under whichever keys a dialect counts them."""

from typing import Any, NamedTuple

from driftline.formats.values import first_count

Tokens = int | dict[str, int]


class UsageKeys(NamedTuple):
    input: tuple[str, ...]
    output: tuple[str, ...]
    total: tuple[str, ...] = ()
    cache_read: tuple[str, ...] = ()
    cache_write: tuple[str, ...] = ()

    def under(self, prefix: str) -> "UsageKeys":
        return UsageKeys(*(tuple(prefix + key for key in keys) for keys in self))

    def read(self, holder: dict[str, Any]) -> Tokens | None:
        given, wrote = first_count(holder, *self.input), first_count(holder, *self.output)
        if given is None and wrote is None:
            return first_count(holder, *self.total)
        given, wrote = given or 0, wrote or 0
        read, write = first_count(holder, *self.cache_read) or 0, first_count(holder, *self.cache_write) or 0
        # Anthropic and Bedrock count cached input apart, and some instrumentors pass that on.
        cached = read + write
        if cached and (cached > given or first_count(holder, *self.total) == given + wrote + cached):
            given += cached
        return {"input": given, "output": wrote, "cache_read": read, "cache_write": write}
