"""Removes what differs between two runs of the same call: timestamps, request ids and durations.

Anything that can show progress stays: counts, percentages, cursors, time remaining and the ids of things.
"""

import re
from collections.abc import Callable

from driftline.observer.reading.phrases import Phrases

Span = tuple[int, int]

# Of a longer text, only this much at each end is searched. The rest is compared as it is.
_EDGE_BYTES = 4096
# More unlabelled ids than this are a list of things, not the id of a request.
_MAX_STRAY_IDS = 3

# Patterns match a text's shape: lower case, with every digit a 0. Each starts with a literal, which the
# regex engine finds many times faster than a class or an alternation, and every repeat is bounded.
_SHAPE = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"000000000abcdefghijklmnopqrstuvwxyz")
_HEX_SHAPE = bytes.maketrans(b"abcdef", b"000000")
_ZERO = ord("0")

_IS = rb"""\\?["']? ?[:=] ?\\?["']?"""
_NUMBER = rb"(?:%b| #?)(?P<value>(?:0000-00-00 )?0[0.:tz+-]{0,40})" % _IS
_ID = rb"(?:%b| #?(?=[a-z_-]{0,40}0))(?P<value>[\w.:-]{1,80})" % _IS
_UNIT = rb"(?:[_ -]?(?:ms|us|ns|s|secs?|seconds|millis|time|taken|utc|unix|epoch)){0,2}"
_SECONDS = rb"(?P<value>0[0.]{0,20} ?(?:ms|s|secs?|seconds?))\b"


def _after(*words: str) -> bytes:
    """Follows a literal, and matches if that literal ended one of these."""
    spellings = {word.replace(" ", gap) for word in words for gap in ("", "[_ -]")}
    return f"(?:{'|'.join(f'(?<={spelling})' for spelling in sorted(spellings))})".encode()


_REQUEST_IDS = ("request id", "req id", "trace id", "span id", "correlation id", "call id", "invocation id")
_REPLY_IDS = (*_REQUEST_IDS, "response id", "message id", "msg id", "[^a-z]pid")
_A_REQUEST_ID = rb"(?:request|req|trace|span|correlation|call|invocation)[_ -]?id"

# Each pattern stands under a cue, which a text must hold for it to match. One pass finds all the cues.
_STAMPS = {
    rb"""(?:^|[^a-z_])ts[\\"' :=]""": rb"ts(?<![a-z_]ts)" + _NUMBER,
    rb"attempt": rb"attempts?" + _NUMBER,
    rb"nonce": rb"nonce" + _ID,
}
_IN_ARGUMENTS = {
    **_STAMPS,
    _A_REQUEST_ID: rb"id(?![a-z])" + _after(*_REQUEST_IDS) + _ID,
    rb"idempotency": rb"idempotency[_ -]?key" + _ID,
    rb"timestamp|t[_ -]?time": rb"time(?:stamp|%b)%b%b"
    % (_after("current time", "request time"), _UNIT, _NUMBER),
    rb"[td]_at": rb"_at" + _after("sent_at", "requested_at", "issued_at") + _NUMBER,
    rb'"now"': rb'"now"' + _NUMBER,
}
_LABELLED = {
    **_STAMPS,
    _A_REQUEST_ID + rb"|(?:response|message|msg)[_ -]?id|pid": rb"id(?![a-z])" + _after(*_REPLY_IDS) + _ID,
    rb"req[_=-]": rb"req(?<![a-z]req)[_=-](?P<value>(?=[a-z]{0,40}0)[a-z0-]{1,60})",
    rb"took": rb"took" + _UNIT + _NUMBER,
    rb"elapsed": rb"elapsed" + _UNIT + _NUMBER,
    rb"latency_": rb"latency_" + _UNIT + _NUMBER,
}
# These say how long something took or when it happened, unless the words around them speak of progress.
_TIMINGS = {
    rb"""time[a-z_ -]*[\\"' ]*[:=]""": rb"time(?:stamp)?%b(?=%b)%b" % (_UNIT, _IS, _NUMBER),
    rb"duration": rb"duration" + _UNIT + _NUMBER,
    rb" in 0": rb"in (?<= in )" + _SECONDS,
    rb"after 0": rb"after " + _SECONDS,
    rb"\(0[0.]* ?m?s": rb"\(" + _SECONDS,
    rb"\[0[0.]* ?m?s": rb"\[" + _SECONDS,
}
_ARGUMENT_CUES = Phrases(_IN_ARGUMENTS)
_ARGUMENT_PATTERNS = [re.compile(pattern) for pattern in _IN_ARGUMENTS.values()]
_REPLY_CUES = Phrases((*_LABELLED, *_TIMINGS, rb"0:00", rb"[0a-f]{16}|[0a-f]{8}-|0{10}|t [0a-f]x[0a-f]{8}"))
_REPLY_PATTERNS = [re.compile(pattern) for pattern in (*_LABELLED.values(), *_TIMINGS.values())]
_CLOCK_CUE = len(_REPLY_PATTERNS)
_CLOCK = re.compile(rb":00(?<=0:00)(?::00?(?:[.,]0{1,9})?|(?<=-00[t ]00:00))(?:z|[+-]00:?00)?")
_BEFORE_CLOCK = re.compile(rb"(?:0000[-/]00[-/]00[t ])?0?0\Z")
_EPOCH = re.compile(rb"0000000000(?<![\w.]0{10})(?:000){0,3}(?:\.0{1,9})?(?!\w)")
_BEFORE_EPOCH = re.compile(rb"(?:at|stamp|time|date|now|created|updated|checked|as.of)\W{1,6}\Z|[\n\[]\Z")
# A UUID, a trace's or span's id, or a memory address. It matches the hexadecimal shape.
_STRAY_ID = re.compile(
    rb"00000000(?:(?<![a-z0]0{8})(?:-0000-0000-0000-0{12}|0{24}|0{8})|(?<= 0t 0x0{8})0{0,8})(?![a-z0])"
)
_PROGRESS_BEFORE = re.compile(
    rb"(?:(?<![a-z])(?:eta|left|lag|up.?to|until|through|next.?(?:page|token))|remaining|estimated|cursor"
    rb"|watermark|checkpoint|position|offset|(?:ready|(?:finish|complete|start)e?s?)(?= in))"
    rb"(?:\W{0,4}(?:_?(?:at|in|is|about|time|stamp|duration|completion|wait|ms|s|secs|seconds))){0,3}\W{0,6}\Z"
)
_PROGRESS_AFTER = re.compile(
    rb"[a-z]{0,7} (?:[a-z]{1,7} )?(?:left|remaining|to go|behind)(?![a-z]*\W{0,2}[:=])"
)
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{2}")


def steady_arguments(text: bytes) -> bytes:
    """Only labelled values go, because an id or a date in the arguments is usually what the call is for."""
    return _without(text, _in_arguments)


def steady_reply(text: bytes) -> bytes:
    """For a result or a message. One that is nothing but a time or an id is the answer itself, and stays."""
    steady = _without(text, _in_reply)
    return steady if steady is text or _WORD.search(steady) else text


def _without(text: bytes, find: Callable[[bytes], list[Span]]) -> bytes:
    if len(text) > 2 * _EDGE_BYTES:
        head, middle, tail = text[:_EDGE_BYTES], text[_EDGE_BYTES:-_EDGE_BYTES], text[-_EDGE_BYTES:]
        return _without(head, find) + middle + _without(tail, find)
    spans = find(text)
    if not spans:
        return text
    kept, position = [], 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = max(position, end)
    kept.append(text[position:])
    return b"".join(kept)


def _values(pattern: re.Pattern[bytes], shape: bytes) -> list[Span]:
    return [found.span("value") for found in pattern.finditer(shape)]


def _in_arguments(text: bytes) -> list[Span]:
    shape = text.translate(_SHAPE)
    spans: list[Span] = []
    for cue in _ARGUMENT_CUES.find(shape):
        spans += _values(_ARGUMENT_PATTERNS[cue], shape)
    return spans


def _in_reply(text: bytes) -> list[Span]:
    shape = text.translate(_SHAPE)
    spans: list[Span] = []
    for cue in _REPLY_CUES.find(shape):
        if cue < len(_LABELLED):
            spans += _values(_REPLY_PATTERNS[cue], shape)
        elif _ZERO in shape:
            spans += [span for span in _doubtful(cue, text, shape) if not _shows_progress(shape, *span)]
    return spans


def _doubtful(cue: int, text: bytes, shape: bytes) -> list[Span]:
    if cue < _CLOCK_CUE:
        return _values(_REPLY_PATTERNS[cue], shape)
    if cue > _CLOCK_CUE:
        return _long_numbers(text, shape, shape.translate(_HEX_SHAPE))
    return [
        (lead.start(), found.end())
        for found in _CLOCK.finditer(shape)
        if (lead := _BEFORE_CLOCK.search(shape, max(0, found.start() - 13), found.start()))
    ]


def _long_numbers(text: bytes, shape: bytes, hex_shape: bytes) -> list[Span]:
    ids = [
        found.span() for found in _STRAY_ID.finditer(hex_shape) if not text[slice(*found.span())].isdigit()
    ]
    spans = ids if len(ids) <= _MAX_STRAY_IDS else []
    for found in _EPOCH.finditer(shape):
        start = found.start()
        # Seconds since 1970 start with these digits from 2017 to 2039. So do some phone numbers and ids.
        if b"15" <= text[start : start + 2] <= b"21" and (
            start == 0 or _BEFORE_EPOCH.search(shape, max(0, start - 16), start)
        ):
            spans.append(found.span())
    return spans


def _shows_progress(shape: bytes, start: int, end: int) -> bool:
    return bool(
        _PROGRESS_BEFORE.search(shape, max(0, start - 36), start) or _PROGRESS_AFTER.match(shape, end)
    )
