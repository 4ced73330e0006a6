"""Removes what differs between two runs of the same call: timestamps, request ids and durations.

Anything that can show progress stays: counts, percentages, cursors, time remaining and the ids of things.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# Of a longer text, only this much at each end is searched. The rest is compared as it is.
_EDGE_BYTES = 4096
# More unlabelled ids than this are a list of things, not the id of a request.
_MAX_STRAY_IDS = 3

# Patterns match a text's shape: lower case, with every digit a 0. Each starts with a literal, which the
# regex engine finds many times faster than a class or an alternation, and every repeat is bounded.
_SHAPE = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"000000000abcdefghijklmnopqrstuvwxyz")
_HEX_SHAPE = bytes.maketrans(b"abcdef", b"000000")

_ASSIGN = rb"""\\?["']?(?: ?[:=] ?| )\\?["']?"""
_ID = rb"(?:\\?[\"']? ?[:=] ?\\?[\"']?| (?=[a-z_-]{0,40}0))(?P<value>[\w.:-]{1,80})"
_NUMBER = rb"(?P<value>0[0.:e+-]{0,40})"
_UNIT = rb"(?:[_ -]?(?:ms|us|ns|s|secs?|seconds|millis|time|taken|utc|unix|epoch)){0,2}"
_OWNERS = (b"request", b"req", b"trace", b"span", b"correlation", b"call", b"invocation", b"response")
_OF_A_REQUEST = b"|".join(b"(?<=%b%bid)" % (owner, gap) for owner in _OWNERS for gap in (b"", b"[_ -]"))

_REQUEST_MARKS = [
    re.compile(pattern)
    for pattern in (
        rb"id(?=[\\\"' :=])(?:%b)%b" % (_OF_A_REQUEST, _ID),
        rb"nonce" + _ID,
        rb"idempotency[_ -]?key" + _ID,
        rb"time(?:stamp%b|(?<![a-z_]time))%b(?P<value>0{4}[0.:tz+ -]{0,40})" % (_UNIT, _ASSIGN),
        rb"timestamp%b%b%b" % (_UNIT, _ASSIGN, _NUMBER),
        rb"ts(?<![a-z_]ts)%b(?P<value>0[0.:tz+-]{0,40})" % _ASSIGN,
        rb"attempt(?:s)?%b#?%b" % (_ASSIGN, _NUMBER),
    )
]
_REPLY_MARKS = _REQUEST_MARKS + [
    re.compile(pattern)
    for pattern in (
        rb"req(?<![a-z]req)[_=-](?P<value>(?=[a-z]{0,40}0)[a-z0-]{1,60})",
        rb"pid(?<![a-z]pid)%b%b" % (_ASSIGN, _NUMBER),
        rb"time%b\\?[\"']? ?[:=] ?\\?[\"']?%b" % (_UNIT, _NUMBER),
        *(word + _UNIT + _ASSIGN + _NUMBER for word in (b"duration", b"elapsed", b"took", b"latency_")),
        rb"0(?<= in 0)(?P<value>[0.]{0,20}) ?(?:ms|s|secs?|seconds?)\b",
        rb"0(?<=after 0)(?P<value>[0.]{0,20}) ?(?:ms|s|secs?|seconds?)\b",
        rb"\((?P<value>0[0.]{0,20}) ?m?s(?: elapsed)?\)",
        rb"0x(?<= at 0x)(?P<value>[0a-f]{6,16})",
    )
]
_EPOCH = re.compile(rb"0000000000(?<![\w.]0{10})(?:000|000000|000000000)?(?:\.0{1,9})?(?!\w)")
_CLOCK = re.compile(rb":00(?<=0:00)(?::00(?:[.,]0{1,9})?|(?<=-00[t ]00:00))(?:z|[+-]00:?00)?")
_BEFORE_CLOCK = re.compile(rb"(?:0000[-/]00[-/]00[t ])?0?0\Z")
_STRAY_ID = re.compile(rb"00000000(?<![a-z0]0{8})(?:-0000-0000-0000-0{12}|0{24}|0{8})(?![a-z0])")
_TIME_LABEL = re.compile(rb"(?:at|time|date|now|updated|checked|as.of)\W{1,6}\Z|(?:\A|\n|\[)\Z")
_PROGRESS_BEFORE = re.compile(
    rb"(?:(?<![a-z])(?:eta|left|lag|next)(?![a-z])|remain|estimat|expect|ready|until|up.?to|through"
    rb"|cursor|token|watermark|checkpoint|position|offset|progress(?<!in.progress))[^,;\n0]{0,20}0?\Z"
)
_PROGRESS_AFTER = re.compile(rb"[a-z ]{0,9}(?:left|remaining|to go|behind)(?![a-z]*\W{0,2}[:=])")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]{2}")


def steady_arguments(text: bytes) -> bytes:
    """Only labelled values go, because an id or a date in the arguments is usually what the call is for."""
    return _without(text, reply=False)


def steady_reply(text: bytes) -> bytes:
    """For a result or a message. One that is nothing but a time or an id is the answer itself, and stays."""
    steady = _without(text, reply=True)
    return steady if steady is text or _LETTER.search(steady) else text


def _without(text: bytes, reply: bool) -> bytes:
    if len(text) > 2 * _EDGE_BYTES:
        head, middle, tail = text[:_EDGE_BYTES], text[_EDGE_BYTES:-_EDGE_BYTES], text[-_EDGE_BYTES:]
        return _without(head, reply) + middle + _without(tail, reply)
    shape = text.translate(_SHAPE)
    spans = [
        found.span("value")
        for mark in (_REPLY_MARKS if reply else _REQUEST_MARKS)
        if mark.search(shape)
        for found in mark.finditer(shape)
    ]
    if reply and b"0" in shape:
        spans = [span for span in (*spans, *_unlabelled(text, shape)) if not _shows_progress(shape, span)]
    if not spans:
        return text
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    kept.append(text[position:])
    return b"".join(kept)


def _unlabelled(text: bytes, shape: bytes) -> Iterator[Span]:
    for found in _CLOCK.finditer(shape):
        if lead := _BEFORE_CLOCK.search(shape, max(0, found.start() - 13), found.start()):
            yield lead.start(), found.end()
    for found in _EPOCH.finditer(shape):
        start = found.start()
        # Seconds since 1970 start with these digits from 2017 to 2033. So do some phone numbers and ids.
        if b"15" <= text[start : start + 2] <= b"19" and _TIME_LABEL.search(shape, max(0, start - 16), start):
            yield found.span()
    ids = [found.span() for found in _STRAY_ID.finditer(shape.translate(_HEX_SHAPE))]
    if len(ids) <= _MAX_STRAY_IDS:
        yield from (span for span in ids if not text[span[0] : span[1]].isdigit())


def _shows_progress(shape: bytes, span: Span) -> bool:
    start, end = span
    return bool(
        _PROGRESS_BEFORE.search(shape, max(0, start - 36), start) or _PROGRESS_AFTER.match(shape, end)
    )
