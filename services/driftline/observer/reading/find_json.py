"""Finds the JSON object in a model's output: strictly for the contract, leniently for the belief."""

import json
import re
from collections.abc import Container
from typing import Any

import orjson

# Each failed attempt costs time in proportion to the text, so their number is bounded.
_MAX_ATTEMPTS = 64

_OBJECT_START = re.compile(r'\{\s*"')
_THINK_OPEN = re.compile(r"<think(?:ing)?>", re.IGNORECASE)
_THINK_CLOSE = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_lenient = json.JSONDecoder(strict=False)


def parse_strictly(output: str) -> dict[str, Any] | str:
    """The object, or why the trimmed output is not exactly one."""
    text = output.strip()
    if text[:1] != "{":
        if text.startswith("```"):
            return "The output is in a code fence."
        return "There is text before the JSON object." if '{"' in text else "The output is not a JSON object."
    try:
        parsed: dict[str, Any] = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if text[-1] != "}":
            return "The JSON object is cut off, or text follows it."
        return f"The output is not strict JSON at character {error.pos + 1}."
    return parsed


def find_object(output: str, keys: Container[str], preferred_key: str) -> dict[str, Any] | None:
    """The last whole object outside reasoning that has the preferred key, or else any of the keys.

    Nothing is repaired: an object inside a broken one is not taken for the answer.
    """
    text = without_reasoning(output) if "<" in output else output
    best: dict[str, Any] | None = None
    position = failures = 0
    while failures < _MAX_ATTEMPTS and (start := _OBJECT_START.search(text, position)):
        try:
            found, position = _lenient.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position, failures = max(error.pos, start.start() + 1), failures + 1
            continue
        except (RecursionError, ValueError):
            break
        if preferred_key in found or (
            (best is None or preferred_key not in best) and any(key in keys for key in found)
        ):
            best = found
    return best


def without_reasoning(text: str) -> str:
    kept = []
    position = 0
    while close := _THINK_CLOSE.search(text, position):
        # Some chat templates put the opening tag in the prompt, so it may be absent.
        if opening := _THINK_OPEN.search(text, position, close.start()):
            kept.append(text[position : opening.start()])
        position = close.end()
    unclosed = _THINK_OPEN.search(text, position)
    kept.append(text[position : unclosed.start() if unclosed else None])
    return " ".join(kept)
