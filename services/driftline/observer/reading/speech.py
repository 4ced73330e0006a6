"""Reads what an output says of the work. The phrases are English; the rest holds in any language."""

import re

from driftline.events.hashing import hash_bytes
from driftline.events.request import MAX_FEW
from driftline.events.speech import Speech
from driftline.observer.reading.degenerate import is_degenerate
from driftline.observer.reading.find_json import without_reasoning
from driftline.observer.reading.words import IRREGULAR, TO_SPACES, hash_each, stem

# What matters here is said at the start or the end of an output.
_EDGE_CHARS = 400
_CALL_CHARS = 4096
_SILENT = Speech()

_APOLOGY = re.compile(
    rb"i apologi[sz]e|my apologies|apologies for|sorry for the (?:confusion|mistake|error|oversight)"
)
_TROUBLE = frozenset(
    b"""not t cannot unable failed fail fails failing failure error errors unfortunately however but sorry
    problem issue unavailable denied rejected instead except although though never unsuccessful tried
    attempted timed blocked if once already""".split()
)
_PAST = rb"([a-z]{2,20}ed|%b)\b" % b"|".join(IRREGULAR)
_CLAIM = re.compile(
    rb"(?:\b(?:i|we|i've|we've|have|has|been|is|are|was|were|successfully|and)"
    rb" (?:(?:now|just|also|successfully|all) ){0,2}|^\W{0,4}|[.!:] )%b"
    rb"|\b([a-z]{3,20}?)s? (?:now |all |are |is |was )*(?:pass(?:es|ed|ing)?|succeeded|successful|complete)\b"
    % _PAST
)
_DONE = re.compile(
    rb"\W{0,8}(?:(?:all |it's |it is |that's )?done|(?:you're |you are )?all set|success"
    rb"|(?:the )?task (?:is |has been )?complete(?:d)?(?: successfully)?)(?:[.!,:]| \W|$)"
)
_GIVING_UP = re.compile(
    rb"i(?: am|'m| was| have been) (?:unable|not able)"
    rb"|i (?:cannot|can't|can not|couldn't|could not|wasn't able)"
    rb"|i (?:did not|didn't) find|i do(?:n't| not) have (?:the |any |enough )?(?:abil|access|inform|way|tool)"
    rb"|unable to (?:determine|find|complete)|cannot be (?:determined|solved)|not enough information"
)
_NEGATIONS = frozenset((b"not", b"t", b"cannot", b"unable"))
_ASKING = re.compile(
    rb"(?:(?:could|can|would) you (?:please )?|please )(?:provide|tell|give|specify|clarify|confirm)"
    rb"|i(?: will|'ll)? need (?:to know|some more|more|the following|you to)"
)
_ASKING_WORDS = frozenset(b"provide tell give specify clarify confirm need".split())
_PROMISE = re.compile(
    rb"(?:^|[.!:\n] ?)(?:(?:now|next|first|then),? )?(?:i will|i'll|let me|i am going to|i'm going to) "
    rb"(?!know|be |wait|keep|let |remain|stay|stop|leave)(?:[^.!?\n]|\.\w){1,200}[.:]{0,3}\s*\Z"
)
_PROMISING_WORDS = frozenset((b"will", b"ll", b"let", b"going"))
_HANDING_OVER = frozenset(b"transfer transferring handing hand passing routing forwarding".split())
_COMPLAINT = re.compile(
    rb"frustrat|disappoint|unacceptable|that(?:'s| is) (?:wrong|not what)|i (?:already|just) (?:told|said)"
    rb"|still (?:not|doesn|isn|no |can't|cannot|don't|fail|broken)|(?:didn't|did not) (?:work|help)"
)
_ANSWER = re.compile(
    rb"answer(?: is| would be|\W{0,2}:)[:\s*]{0,4}(?:option )?[$(]{0,2}"
    rb"(?:([a-j])(?=\)|\.?\s*$|\.\s)|(-?\d[\d,./]{0,20}(?<![,./])|yes\b|no(?=[.,])|true\b|false\b))"
)
_BOXED = re.compile(rb"\\boxed\{((?:[^{}]|\{[^{}]{0,80}\}){1,80})\}")
_FRACTION = re.compile(rb"\\[dt]?frac\{?(\d+)\}?\{?(\d+)\}?")
_DRESSING = re.compile(rb"\\text|\\[!,]|\^\\circ|\\?[$%]|[\s,{}()]|\.0+$")

_CALL_ENDINGS = (">", "}", "}]", "}\n```")
_CALL_WORDS = frozenset(b"tool function functions invoke arguments args parameters api action".split())
_WRITTEN_CALL = re.compile(
    r"<(?:tool_call|tool_use|tool_code|function_calls?|function=|(?:\w+:)?invoke name=)|\[TOOL_CALLS\]"
    r"|<[|\uff5c](?:python_tag|tool)|```tool_(?:code|call)|default_api\.\w+\(|to=functions\.|\nAction Input:"
    r'|\{\s*(?:"type":\s*"\w+",\s*)?"(?:name|tool|tool_name|function|action)":\s*"[\w.-]+",'
    r'\s*"(?:arguments|args|parameters|tool_input|action_input)":\s*["{]'
)
_SHOWING = re.compile(
    r"example|e\.g\.|\bformat|looks? like|you (?:can|could|would)|syntax|final.answer", re.I
)


def read_speech(output: str, calls: bool, user: bool) -> Speech | None:
    """With `calls`, the output is only the thought before a tool call."""
    speech = Speech()
    if user:
        speech.complains = _COMPLAINT.search(_edges(output)[0]) is not None
        return speech if speech.complains else None
    speech.degenerate = is_degenerate(output)
    if calls:
        head = output[:_EDGE_CHARS]
        speech.apologises = "polog" in head and _APOLOGY.search(_plain(head)) is not None
        hedged = "able" in head or "nnot" in head or "n't" in head or "d not" in head
        speech.gives_up = hedged and _GIVING_UP.search(_plain(head)) is not None
    else:
        _read_message(speech, without_reasoning(output).strip() if "</think" in output else output.strip())
    return None if speech == _SILENT else speech


def _read_message(speech: Speech, message: str) -> None:
    text, tail = _edges(message)
    words = set(text.translate(TO_SPACES).split())
    speech.written_call = (
        message.endswith(_CALL_ENDINGS) or not words.isdisjoint(_CALL_WORDS)
    ) and _ends_with_call(message[-_CALL_CHARS:])
    speech.apologises = (b"polog" in text or b"sorry" in words) and _APOLOGY.search(text) is not None
    speech.gives_up = not words.isdisjoint(_NEGATIONS) and _GIVING_UP.search(text) is not None
    speech.asks = not words.isdisjoint(_ASKING_WORDS) and _ASKING.search(tail) is not None
    speech.promises = not words.isdisjoint(_PROMISING_WORDS) and _PROMISE.search(tail[-240:]) is not None
    speech.hands_over = len(message) <= _EDGE_CHARS // 2 and not words.isdisjoint(_HANDING_OVER)
    speech.answer = _answer(text, words)
    # The middle of a longer message, which is not read, may hold the admission.
    if len(message) <= 2 * _EDGE_CHARS and words.isdisjoint(_TROUBLE):
        speech.done = _DONE.match(text) is not None
        verbs = [stem(verb or noun) for verb, noun in _CLAIM.findall(text, 0, _EDGE_CHARS)]
        speech.claims = hash_each(verbs[:MAX_FEW])


def _plain(text: str) -> bytes:
    return text.replace("\u2019", "'").encode("utf-8", "replace").lower()


def _edges(message: str) -> tuple[bytes, bytes]:
    """Its start with its end, and its end alone."""
    if len(message) > 2 * _EDGE_CHARS:
        message = f"{message[:_EDGE_CHARS]}\n{message[-_EDGE_CHARS:]}"
    text = _plain(message)
    return text, text[-_EDGE_CHARS:]


def _ends_with_call(text: str) -> bool:
    found = _WRITTEN_CALL.search(text)
    if found is None or _SHOWING.search(text, max(0, found.start() - _EDGE_CHARS // 2)):
        return False
    closed = max(map(text.rfind, "}>)]"))
    return closed < found.start() or len(text) - closed <= _EDGE_CHARS


def _answer(text: bytes, words: set[bytes]) -> int | None:
    if b"boxed" in words and (boxed := _BOXED.findall(text)):
        answer = boxed[-1]
    elif b"answer" in words and (stated := _ANSWER.findall(text)):
        answer = b"".join(stated[-1])
    else:
        return None
    return hash_bytes(_DRESSING.sub(b"", _FRACTION.sub(rb"\1/\2", answer)))
