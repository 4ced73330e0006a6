"""Reads the confidence that a speaker states of itself in prose, and no other percentage."""

import re

from driftline.events.units import ONE
from driftline.observer.reading.find_json import without_reasoning
from driftline.observer.reading.phrases import Phrases

# A confidence opens or closes an answer, so the middle of a very long one is not searched.
_EDGE_CHARS = 4096
# So many different ones rate the items of a list, and not the speaker's claim.
_LIST = 3
_LEVELS = {
    "very low": 0.1,
    "low": 0.25,
    "medium low": 0.4,
    "medium": 0.5,
    "moderate": 0.5,
    "medium high": 0.65,
    "fairly high": 0.7,
    "moderately high": 0.7,
    "high": 0.8,
    "very high": 0.95,
    "extremely high": 0.95,
}

_NUMBER = r"(?:\d{1,3}(?:[.,]\d{1,6})?|\.\d{1,6})"
_PERCENT = r" ?(?:%|percent|per cent)"
_ABOUT = (
    r"(?:(?:about|around|roughly|approximately|maybe|perhaps|only|now|still|at|least|nearly|almost|say"
    r"|currently|over|just|a|an|also|up|to|more like|closer) |[~≈]){0,4}"
)
_AMOUNT = (
    rf"(?:(?P<low>{_NUMBER})%? ?(?:-|\u2013|to) ?)?(?P<number>{_NUMBER})(?![\d.,]?\d)"
    rf"(?:(?P<percent>{_PERCENT})| ?(?:/|out of) ?(?P<scale>100|10|5)\b)?"
)
_LEVEL = rf"(?P<level>{'|'.join(sorted(_LEVELS, key=len, reverse=True)).replace(' ', '[ -]')})\b(?!-\w)"
_CONFIDENCE = (
    "(?:confidence|certainty|konfidenz|confiance|confianza|confiança|уверенность|置信度|信心|確信度)"
)
_OPENING = r"(?:^|[.!?;,|(\[。—\u2013-] ?|\d\) )[ \t#>]{0,8}"
_MOVED = (
    r"(?:is|stands|remains|stays|rises|rose|risen|grew|grown|increased|climbed|dropped|fell|fallen|decreased"
    rf"|has|have|gone|went|up|down|now|at|to|be|would|from {_NUMBER}%?)"
)
_STATEMENTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # Confidence: 80%
        rf"{_OPENING}(?:(?:my|our|overall|final|current|updated|revised|answer) ){{0,2}}{_CONFIDENCE}"
        rf"(?: (?:level|score|rating|estimate))?(?: \([^()\n]{{1,20}}\))?(?: {_MOVED}){{0,4}}"
        rf" ?[:=\uff1a>]?\s{{0,2}}{_ABOUT}"
        rf"(?:{_AMOUNT}|{_LEVEL})(?:(?<=%)|(?= ?(?:$|[^\w\s]|because|that|given|since|based|in th)))",
        # My confidence in this has risen to 80%
        rf"\b(?:my|our) (?:\w+ )?{_CONFIDENCE}(?: level| score)?"
        rf"(?: (?:in|that|here|on)\b[^.,;:\n\d]{{0,60}}?)?"
        rf":? (?:{_MOVED} ){{0,5}}{_ABOUT}(?:{_AMOUNT}|{_LEVEL})",
        # I'm about 80% sure
        rf"(?:\b(?:i am|i'm|we are|we're|i feel|i remain|i'd say|makes me|leaves me) |{_OPENING}){_ABOUT}"
        rf"{_AMOUNT} (?:sure|certain|confident)\b",
        # I say so with 80% confidence
        rf"(?:\b(?:i|my answer|the answer)\b[^.\n]{{0,80}}?\b(?:with|have) |\(){_ABOUT}"
        rf"(?:{_AMOUNT}|{_LEVEL}) (?:confidence|certainty)\b(?! (?:level|bound|band|limit|thresh|score))",
    )
]
_CUE = re.compile(rf"{_CONFIDENCE}|confident|(?:%|cent|/10|of 10) (?:sure|certain)")
_ANY_CUE = Phrases(
    [
        rb"[Cc]onfi(?:denc|an)|CONFIDENCE|[Cc]ertainty|[Kk]onfidenz",
        rb"(?:%|cent|0)\** (?:sure|certain|confident)",
        "веренность|置信度|信心|確信度".encode(),
    ]
)
_STATISTICS = re.compile(r"interval|margin of error|p-value|\bci\b|(?:true|population) (?:mean|value|propor)")
_NOT_OWN = re.compile(
    r"\b(?:if|unless|until|when|once|whether|said|says|wrote|stated|reported|claims?|not)\b"
)
_QUOTED = re.compile(r'```.*?(?:```|\Z)|^>[^\n]*|"[^"\n]{1,300}"|“[^”\n]{1,300}”', re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?;:,\n](?!\d)")
_REACH = 160


def may_state_confidence(output: bytes) -> bool:
    """Few outputs do, and this is far quicker to ask."""
    return bool(_ANY_CUE.find(output))


def read_prose_confidence(output: str, scale: float | None) -> int | None:
    """In billionths. The last statement counts."""
    if len(output) > 2 * _EDGE_CHARS:
        output = f"{output[:_EDGE_CHARS]}\n{output[-_EDGE_CHARS:]}"
    text = (
        _QUOTED.sub(" ", without_reasoning(output.lower()))
        .replace("*", "")
        .replace("\u2019", "'")
        .replace("<", "(")
    )
    stated: dict[int, float] = {}
    searched = 0
    for cue in _CUE.finditer(text):
        start, end = max(searched, cue.start() - _REACH), cue.end() + _REACH
        if cue.start() < searched:
            continue
        for pattern in _STATEMENTS:
            for found in pattern.finditer(text, start, end):
                if found.start() <= cue.start() < found.end():
                    searched = found.end()
                    if _is_own(text, found) and (value := _value(found, scale)) is not None:
                        stated[cue.start()] = value
    if not stated or len(set(stated.values())) >= _LIST:
        return None
    return round(stated[max(stated)] * ONE)


def _is_own(text: str, found: re.Match[str]) -> bool:
    """Not a question, a condition, another's words or a statistic."""
    start, end = found.span()
    clause = _SENTENCE_END.split(text[max(0, start - _REACH) : start + 1])[-1]
    stop = _SENTENCE_END.search(text, end, end + _REACH)
    return not (
        _NOT_OWN.search(clause)
        or (stop is not None and stop[0] == "?")
        or _STATISTICS.search(text, max(0, start - _REACH), end + _REACH)
    )


def _value(found: re.Match[str], scale: float | None) -> float | None:
    parts = found.groupdict()
    if level := parts.get("level"):
        return _LEVELS[level.replace("-", " ")]
    number = float(parts["number"].replace(",", "."))
    if parts["low"]:
        number = (number + float(parts["low"].replace(",", "."))) / 2
    # As in JSON, a bare 8 may be 8 of 10 or 8 %.
    top = 100 if parts["percent"] else float(parts["scale"] or scale or (100 if number > 10 else 1))
    return number / top if number <= top else None
