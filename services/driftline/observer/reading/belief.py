"""Reads a belief leniently, so that a sloppy agent is still watched. Nothing is clamped or repaired."""

import math
import re
from functools import lru_cache
from typing import Any

import orjson

from driftline.events.hashing import hash_text
from driftline.events.policy.contract import BeliefFields
from driftline.events.reading import MAX_EVIDENCE_IDS, Reading
from driftline.events.units import ONE

_CACHED_CHARS = 256
_SPELT_CONFIDENCE = re.compile(r"\s*+([0-9]{1,20}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})\s*+(%?)\s*+")
_DIGIT = re.compile("[0-9]")
# A letter or digit of a script that puts spaces between words, so not Chinese, Japanese, Korean or Thai.
_JOINED = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
# Not a number that is part of a word or a name: C1, GPT-4, 3rd, v1.2.3.
_FREE_NUMBER = re.compile(
    rf"(?=[-.0-9])(?<!\.)(?<!{_JOINED})(?<!(?!\d){_JOINED}-)"
    r"(?>-?(?:(?:[0-9]{1,3}(?:,[0-9]{3}){1,20}(?![0-9])|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"(?!{_JOINED}|\.[0-9])"
)


def belief_values(output: dict[str, Any], fields: BeliefFields) -> tuple[Any, ...]:
    """Step, claim, stance, confidence and evidence, each None if absent."""
    if not fields.nested:
        step, claim, stance, confidence, evidence = fields.names
        get = output.get
        return get(step), get(claim), get(stance), get(confidence), get(evidence)
    values = []
    for name in fields.names:
        value: Any = output
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        values.append(value)
    return tuple(values)


def read_belief(
    reading: Reading, claim: Any, stance: Any, confidence: Any, evidence: Any, scale: float | None
) -> None:
    if confidence is not None:
        if scale is None and type(confidence) is float and 0 <= confidence <= 1:
            reading.confidence = round(confidence * ONE)
        else:
            reading.confidence, reading.rescaled = read_confidence(confidence, scale)
    if claim is not None:
        text = claim if type(claim) is str else _as_text(claim)
        reading.claim, reading.claim_value = (_cached_claim if len(text) < _CACHED_CHARS else read_claim)(
            text
        )
    if type(stance) is str:
        reading.stance = (_cached_stance if len(stance) < _CACHED_CHARS else _read_stance)(stance)
    if evidence:
        hashes = []
        for item in evidence[:MAX_EVIDENCE_IDS] if type(evidence) is list else [evidence]:
            if item is not None and item != "":
                hashes.append(hash_text(item if type(item) is str else _as_text(item)))
        reading.evidence = tuple(hashes)
    reading.has_belief = reading.confidence is not None or reading.claim is not None


def read_confidence(value: Any, scale: float | None = None) -> tuple[int | None, bool]:
    """The confidence in billionths, and whether it was on another scale than 0 to 1."""
    if isinstance(value, str):
        spelt = _SPELT_CONFIDENCE.fullmatch(value)
        if spelt is None:
            return None, False
        value, scale = float(spelt[1]), 100 if spelt[2] else scale
    elif type(value) not in (int, float):
        return None, False
    if scale is None:
        # Between 1 and 10 the scale cannot be told: 8 may be 8 of 10 or 8 %.
        scale = 100 if value > 10 else 1
    if not 0 <= value <= scale:
        return None, False
    return round(value / scale * ONE), scale != 1


def read_claim(claim: str) -> tuple[int | None, float | None]:
    """The claim's identity, which ignores case, spaces and free-standing numbers, and its first number."""
    number = _FREE_NUMBER.search(claim) if _DIGIT.search(claim) else None
    shape = "".join((_FREE_NUMBER.sub("#", claim) if number else claim).casefold().split())
    if not shape:
        return None, None
    value = float(number[0].replace(",", "")) if number else math.nan
    return hash_text(shape), value if math.isfinite(value) else None


def _read_stance(stance: str) -> int:
    return hash_text(stance.strip().casefold())


def _as_text(value: Any) -> str:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:
        return type(value).__name__


_cached_claim = lru_cache(maxsize=4096)(read_claim)
_cached_stance = lru_cache(maxsize=256)(_read_stance)
