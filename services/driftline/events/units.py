"""Confidences are whole billionths, so that 0.44 - 0.42 is exactly 0.02."""

ONE = 1_000_000_000


def to_units(value: float) -> int:
    return round(value * ONE)


def from_units(units: int | None) -> float | None:
    return None if units is None else units / ONE
