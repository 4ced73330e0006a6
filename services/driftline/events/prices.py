"""What a model's tokens cost. A worker records each price that it looks up, so a replay needs no table."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

# Models beyond these, in one process, have no price.
MAX_MODELS = 1024
_PER = 1_000_000


class Rates(msgspec.Struct, frozen=True, omit_defaults=True):
    """In dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    tiers: "tuple[tuple[int, Rates], ...]" = ()
    """The rates of a request whose input is longer than that, from the shortest up."""

    def cost(self, input: int, output: int, cache_read: int, cache_write: int, cache_write_1h: int) -> float:
        """`input` includes both cache counts, and `cache_write` those kept for an hour."""
        rates = self
        for start, dearer in self.tiers:
            if input > start:
                rates = dearer
        fresh = input - cache_read - cache_write
        cached = cache_read * rates.cache_read + (cache_write - cache_write_1h) * rates.cache_write
        cached += cache_write_1h * rates.cache_write_1h
        return (fresh * rates.input + cached + output * rates.output) / _PER


class PriceList:
    def __init__(self, known: Mapping[str, Rates | None] | None = None) -> None:
        self.known = dict(known or {})
        """In the order that they were first asked for. None if the table had no price."""

    def rates(self, model: str) -> Rates | None:
        if model not in self.known and len(self.known) < MAX_MODELS:
            self.known[model] = _look_up(model)
        return self.known.get(model)


def _look_up(model: str) -> Rates | None:
    # It takes half a second to load, which only a run that needs a price should pay.
    from genai_prices.data_snapshot import get_snapshot

    router, _, name = model.rpartition("/")
    provider = router.partition("/")[0] or ("aws" if "anthropic." in name or "amazon." in name else None)
    for reference, by in ((name, provider), (name, None)):
        try:
            _, found = get_snapshot().find_provider_model(reference, None, by, None)
        except LookupError:
            continue
        # Some providers are cheaper at night. Midday keeps the hour of the look-up out of it.
        price = found.get_prices(datetime.now(UTC).replace(hour=12))
        listed = [getattr(price, f"{name}_mtok") for name in Rates.__struct_fields__[:-1]]
        if listed[0] is None:
            return None
        starts = sorted({tier.start for each in listed for tier in getattr(each, "tiers", ())})
        tiers = tuple((start, _rates_above(start, listed)) for start in starts)
        return msgspec.structs.replace(_rates_above(-1, listed), tiers=tiers)
    return None


def _rates_above(start: int, listed: list[Any]) -> Rates:
    def rate(price: Any) -> float:
        reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(price, "base", price))

    given, output, read, write, long_write = listed
    read, write = (given if each is None else each for each in (read, write))
    return Rates(rate(given), rate(output or 0), rate(read), rate(write), rate(long_write or write))
