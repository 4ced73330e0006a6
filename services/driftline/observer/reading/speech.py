"""Reads what an output says of the work. The phrases are English; the rest holds in any language."""

import re

from driftline.events.hashing import hash_bytes, hash_each
from driftline.events.request import MAX_FEW
from driftline.events.speech import Speech
from driftline.observer.reading.degenerate import is_degenerate
from driftline.observer.reading.find_json import without_reasoning
from driftline.observer.reading.phrases import Phrases
from driftline.observer.reading.words import IRREGULAR, stem

# What matters here is said at the start or the end of an output.
_EDGE = 400
_CALL_BYTES = 4096
_CURLY_APOSTROPHE = "\u2019".encode()
_SILENT = Speech()

_APOLOGY = rb"i apologi[sz]e|my apologies|apologies for|sorry for the (?:confusion|mistake|error|oversight)"
_GIVING_UP = (
    rb"\bi(?: am|'m| was| have been) (?:unable|not able)"
    rb"|\bi (?:cannot|can't|can not|couldn't|could not|wasn't able|did not find|didn't find)"
    rb"|\bi do(?:n't| not) have (?:the |any |enough )?(?:abil|access|inform|way|tool)"
    rb"|unable to (?:determine|find|complete)|cannot be (?:determined|solved)|not enough information"
)
_ASKING = (
    rb"(?:(?:could|can|would) you (?:please )?|please )(?:provide|tell|give|specify|clarify|confirm)"
    rb"|\bi(?: will|'ll)? need (?:to know|some more|more|the following|you to)"
)
_COMPLAINT = (
    rb"frustrat|disappoint|unacceptable|that(?:'s| is) (?:wrong|not what)|i (?:already|just) (?:told|said)"
    rb"|still (?:not|doesn|isn|no |can't|cannot|don't|fail|broken)|(?:didn't|did not) (?:work|help)"
)
_TROUBLE = (
    rb"n't|\b(?:not|cannot|unable|fail\w*|errors?|unfortunately|however|but|sorry|problem"
    rb"|unavailable|denied|rejected|instead|except|although|though|never|unsuccessful|tried|attempted|timed"
    rb"|blocked|already|an issue)\b"
)
_DONE = (
    rb"^\W{0,8}(?:(?:all |it's |it is |that's )?done|(?:you're |you are )?all set|success"
    rb"|(?:the )?task (?:is |has been )?completed?(?: successfully)?)(?:[.!,:]| \W|$)"
    rb"|\b(?:completed|ran|finished) successfully|\b(?:is|are) (?:now )?confirmed|\bwent through"
)
_PAST = rb"(?:[a-z]+[a-z]ed|%b)\b" % b"|".join(IRREGULAR)
_BEFORE_CLAIM = (
    rb"(?:\b(?:i|we|ve|have|has|been|is|are|was|were|successfully|and) (?:(?:now|just|also|all) )*"
    rb"|^\W*|[.!:] )"
)
_WENT_WELL = rb" (?:now |all |are |is |was )*(?:pass(?:es|ed|ing)?|succeeded|successful|complete)\b"
_WILL = rb"(?:^|[.!:\n] ?)(?:(?:now|next|first|then),? )?(?:i will|i'll|let me|i am going to|i'm going to) "
_CALL = (
    rb"<(?:tool_call|tool_use|tool_code|function_calls?|function=|(?:\w+:)?invoke name=)|\[tool_calls\]"
    rb"|<(?:\||\xef\xbd\x9c)(?:python_tag|tool)|```tool_(?:code|call)|default_api\.\w+\(|to=functions\."
    rb'|\naction input:|\{\s*(?:"type":\s*"\w+",\s*)?"(?:name|tool|tool_name|function|action)":\s*"[\w.-]+",'
    rb'\s*"(?:arguments|args|parameters|tool_input|action_input)":\s*["{]'
)
_PATTERNS = {
    "apology": _APOLOGY,
    "giving up": _GIVING_UP,
    "asking": _ASKING,
    "complaint": _COMPLAINT,
    "trouble": _TROUBLE,
    "done": _DONE,
    "claim": _BEFORE_CLAIM + _PAST + b"|[a-z]" + _WENT_WELL,
    "will": _WILL + rb"(?:[^.!?\n]|\.\w)+[.:]*$",
    "handing over": rb"\b(?:transfer(?:ring)?|hand(?:ing)?|passing|routing|forwarding)\b",
    "call": _CALL + rb"|(?:</tool_call>|</function\w*>|invoke>|\}\s*\}\]?)[\s`]*$",
    "answer": rb"answer(?: is| would be|\W{0,2}:)|\\boxed",
}
_NAMES, _PHRASES = list(_PATTERNS), Phrases(_PATTERNS.values())

_ASK = re.compile(_ASKING)
_CLAIM = re.compile(rb"%b(%b)|\b([a-z]{3,20}?)s?%b" % (_BEFORE_CLAIM, _PAST, _WENT_WELL))
_PROMISE = re.compile(_WILL + rb"(?!know|be |wait|keep|let |remain|stay|stop|leave)(?:[^.!?\n]|\.\w)+[.:]*\Z")
_WRITTEN_CALL = re.compile(_CALL)
_SHOWING = re.compile(rb"example|e\.g\.|\bformat|looks? like|you (?:can|could|would)|syntax|final.answer")
_ANSWER = re.compile(
    rb"answer(?: is| would be|\W{0,2}:)[:\s*]{0,4}(?:option )?[$(]{0,2}"
    rb"(?:([a-j])(?=\)|\.?\s*$|\.\s|\n)|(-?\d[\d,./]{0,20}(?<![,./])|yes\b|no(?=[.,\n])|true\b|false\b))"
)
_BOXED = re.compile(rb"\\boxed\{((?:[^{}]|\{[^{}]{0,80}\}){1,80})\}")
_FRACTION = re.compile(rb"\\[dt]?frac\{?(\d+)\}?\{?(\d+)\}?")
_DRESSING = re.compile(rb"\\text|\\[!,]|\^\\circ|\\?[$%]|[\s,{}()]|\.0+$")


def read_speech(output: str, encoded: bytes, calls: bool, user: bool) -> Speech | None:
    """With `calls`, the output is only the thought before a tool call."""
    if not calls and "</think" in output:
        encoded = without_reasoning(output).encode("utf-8", "replace")
    message = encoded[:_EDGE] if calls else encoded.strip()
    text = message if len(message) <= 2 * _EDGE else b"%b\n%b" % (message[:_EDGE], message[-_EDGE:])
    text = (text if text.isascii() else text.replace(_CURLY_APOSTROPHE, b"'")).lower()
    found = [_NAMES[place] for place in _PHRASES.find(text)]
    if user:
        return Speech(complains=True) if "complaint" in found else None
    speech = Speech(is_degenerate(output), apologises="apology" in found, gives_up="giving up" in found)
    if found and not calls:
        _read_message(speech, message, text, found)
    return None if speech == _SILENT else speech


def _read_message(speech: Speech, message: bytes, text: bytes, found: list[str]) -> None:
    """`text` is the two ends of the message, and `found` names the patterns that they hold."""
    speech.written_call = "call" in found and _ends_with_call(message[-_CALL_BYTES:].lower())
    speech.asks = "asking" in found and _ASK.search(text, len(text) - _EDGE) is not None
    speech.promises = "will" in found and _PROMISE.search(text, len(text) - _EDGE // 2) is not None
    speech.hands_over = "handing over" in found and len(message) <= _EDGE // 2
    if "answer" in found:
        speech.answer = _answer(text)
    # The middle of a longer message, which is not read, may hold the admission.
    if len(message) <= 2 * _EDGE and "trouble" not in found:
        speech.done = "done" in found
        if "claim" in found:
            verbs = [stem(verb or noun) for verb, noun in _CLAIM.findall(text, 0, _EDGE)]
            speech.claims = hash_each(verbs[:MAX_FEW])


def _ends_with_call(text: bytes) -> bool:
    found = _WRITTEN_CALL.search(text)
    if found is None or _SHOWING.search(text, max(0, found.start() - _EDGE // 2)):
        return False
    closed = max(map(text.rfind, b"}>)]"))
    return closed < found.start() or len(text) - closed <= _EDGE


def _answer(text: bytes) -> int | None:
    if boxed := _BOXED.findall(text):
        answer = boxed[-1]
    elif stated := _ANSWER.findall(text):
        answer = b"".join(stated[-1])
    else:
        return None
    return hash_bytes(_DRESSING.sub(b"", _FRACTION.sub(rb"\1/\2", answer)))
