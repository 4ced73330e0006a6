"""The loop rules of the OpenHands SDK and Gemini CLI, rewritten from their descriptions.

Each takes a run's turns and returns the first on which it would stop the run.
"""

import itertools
from typing import Any, NamedTuple

import orjson

from benchmarks.evaluation.cases import Event

_CHUNK, _CHUNK_REPEATS, _MEAN_GAP, _STRETCHES, _TEXT_WINDOW = 50, 10, 250, 5, 5000


class _Pair(NamedTuple):
    action: bytes
    observation: bytes
    failed: bool


def _key(*values: Any) -> bytes:
    return orjson.dumps(values, option=orjson.OPT_SORT_KEYS)


def openhands(turns: list[Event], monologue: bool = False, thoughts: bool = True) -> int | None:
    """The thought is part of an action, and a user's message starts the count again."""
    pairs: list[_Pair] = []
    messages = 0
    for number, turn in enumerate(turns, 1):
        if turn["agent"] == "user":
            pairs, messages = [], 0
        elif (tool := turn.get("tool")) is None:
            messages += 1
            if monologue and messages >= 3:
                return number
        else:
            messages = 0
            action = _key(thoughts and turn.get("output"), tool["name"], tool.get("arguments"))
            pairs.append(_Pair(action, _key(tool.get("result")), bool(tool.get("error"))))
            four, six = pairs[-4:], pairs[-6:]
            same_action = len(four) == 4 and len({pair.action for pair in four}) == 1
            if same_action and (len(set(four)) == 1 or all(pair.failed for pair in four)):
                return number
            if len(six) == 6 and six[2:] == six[:-2]:
                return number
    return None


def gemini_cli(turns: list[Event]) -> int | None:
    """Its tool-cycle and repeated-text rules. Its third rule asks a model, and is left out."""
    calls: list[bytes] = []
    text = ""
    for number, turn in enumerate(turns, 1):
        if turn["agent"] == "user":
            calls, text = [], ""
            continue
        text = (text + (turn.get("output") or ""))[-_TEXT_WINDOW:]
        if turn.get("output") and _repeats_text(text, len(turn["output"])):
            return number
        if (tool := turn.get("tool")) is not None:
            text = ""
            calls.append(_key(tool["name"], tool.get("arguments")))
            if any(calls[-5 * period :] == calls[-period:] * 5 for period in range(1, 6)):
                return number
    return None


def _repeats_text(text: str, added: int) -> bool:
    # The original tries the chunk at every character. This tries every fiftieth, to finish in time.
    for end in range(len(text), max(_CHUNK - 1, len(text) - added), -_CHUNK):
        chunk = text[end - _CHUNK : end]
        if text.count(chunk) < _CHUNK_REPEATS:
            continue
        starts = [start for start in range(len(text)) if text.startswith(chunk, start)][-_CHUNK_REPEATS:]
        stretches = {text[start:end] for start, end in itertools.pairwise(starts)}
        if starts[-1] - starts[0] <= _MEAN_GAP * (_CHUNK_REPEATS - 1) and len(stretches) <= _STRETCHES:
            return True
    return False
