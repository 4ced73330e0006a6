"""Reads what a tool call asked for, from the words in its name and in its arguments' keys."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from driftline.events.hashing import hash_each
from driftline.events.request import MAX_FEW, Request
from driftline.observer.reading.identifiers import marks_of
from driftline.observer.reading.words import TO_SPACES, name_words, stem, word_set

_MAX_VALUES = 64
_MAX_SEARCH_CHARS = 400
_MAX_NAME_CHARS = 80
# A longer note to the next agent is a piece of work.
_MAX_REASON_CHARS = 400
_COMMAND_WORDS = 4

_LOOKING = word_set(
    """get read list view show fetch find search grep glob query lookup look check describe stat browse
    cat retrieve load inspect status"""
)
_SEARCHING = word_set("search grep find query lookup glob retrieve")
_CREATING = word_set("create new add insert register generate make put upsert save store write start")
_RUNNING = word_set("bash shell sh terminal exec execute python cmd command")
_HANDING_OVER = re.compile(
    r"\b(?:(?:transfer|route|pass|forward|switch|escalate|assign) (?:back|to|agent|conversation|control)"
    r"|hand ?(?:off|over|back)|delegate)\b|^(?:transfer|escalate)$"
)
_WAITING = re.compile(r"a?wait(?: .+)?|(?:bash|task|shell|command) output|write stdin")
_NOT_A_DEED = word_set("to from the a an by for of in on with and mcp tool api")

_NAMING = word_set(
    """id ids uuid guid sku ref reference iban account order invoice ticket booking reservation customer
    user transaction patient shipment"""
)
_NUMBERED = word_set("account order invoice ticket booking tracking reservation customer confirmation")
_SELF_MADE = word_set(
    """request req trace span correlation call idempotency session thread new client message run"""
)
_IDENTIFIER = re.compile(r"#?[\w-]{4,64}", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PLACEHOLDER = re.compile(
    r"[<\[{]{1,2}(?:(?:your|insert|enter)[ _-][\w -]+|[a-z ]+[ _](?:id|name|email|number|here|key))"
    r"[>\]}]{1,2}"
    r"|your[_-][\w@.-]+|[\w-]+[_-]here|placeholder\w*|/?path/to/[\w./]+"
    r"|(?:user|email|name|recipient|john\.?doe)@example\.com",
    re.IGNORECASE,
)
_CHANGE_OF_FOLDER = re.compile(r"(?:cd \S+ *(?:&&|;) *|(?:ba|z)?sh -l?c )?")
_SEARCH_COMMAND = re.compile(r"(?:git )?(?:rg|[ef]?grep|ag|ack|find|fd|select|SELECT) ")
_LOOKING_COMMAND = re.compile(r"(?:ls|cat|head|tail|which|sed -n|git (?:status|diff|log|show))\b")
_WRITING_QUERY = re.compile(r"\s*(?:insert|update|delete|create|alter|drop|merge|mutation)\b", re.IGNORECASE)

_Role = Literal["command", "search", "position", "identifier"] | None


class _Tool(NamedTuple):
    words: frozenset[str]
    looks: bool
    searches: bool
    runs: bool
    creates: bool
    hands_over: bool
    waits: bool
    deed: tuple[int, ...]


class Asked(NamedTuple):
    request: Request
    position: dict[str, int]
    """The arguments that are an offset or a page."""
    looks: bool


def read_request(name: str, arguments: Any, size: int) -> Asked:
    """`arguments` are parsed, and `size` is their length together with the output's."""
    tool = _read_name(name)
    request = Request(
        deed=tool.deed, waits=tool.waits, hands_over=tool.hands_over and size <= _MAX_REASON_CHARS
    )
    position: dict[str, int] = {}
    marks: list[bytes] = []
    for key, value in _values(arguments):
        role = _role(key) if key else "command" if tool.runs else "search" if tool.searches else None
        if type(value) is int:
            if role == "position":
                position[key] = value
            value = str(value) if role == "identifier" else None
        if type(value) is not str:
            continue
        if role == "command":
            _read_command(request, value)
        elif role == "search":
            if len(value) <= _MAX_SEARCH_CHARS and not _WRITING_QUERY.match(value):
                request.search = _hash_words(value)
        elif len(value) <= _MAX_NAME_CHARS:
            if _PLACEHOLDER.fullmatch(value):
                request.placeholder = True
            elif role == "identifier" and _refers(tool, key, value):
                marks += marks_of(value.encode())
    if marks:
        request.identifiers = hash_each(marks[:MAX_FEW])
    return Asked(request, position, tool.looks)


def _values(arguments: Any) -> Iterator[tuple[str, Any]]:
    """The first few plain values, each under its nearest key."""
    pending = [("", arguments)]
    for key, value in pending:
        if type(value) is dict:
            if len(pending) < _MAX_VALUES:
                pending += list(value.items())[:_MAX_VALUES]
        elif type(value) is not list:
            yield key, value
        elif key == "command":
            yield key, " ".join(map(str, value[:_MAX_VALUES]))
        elif len(pending) < _MAX_VALUES:
            pending += [(key, item) for item in value[:_MAX_VALUES]]


@lru_cache(maxsize=4096)
def _read_name(name: str) -> _Tool:
    ordered = name_words(name)
    words = frozenset(ordered)
    looks = not words.isdisjoint(_LOOKING) and words.isdisjoint(_CREATING)
    deed = [] if looks else [stem(word.encode()) for word in ordered if word not in _NOT_A_DEED]
    return _Tool(
        words,
        looks,
        searches=not words.isdisjoint(_SEARCHING),
        runs=not words.isdisjoint(_RUNNING),
        creates=not words.isdisjoint(_CREATING),
        hands_over=_HANDING_OVER.search(" ".join(ordered)) is not None,
        waits=_WAITING.fullmatch(" ".join(ordered)) is not None,
        deed=hash_each(deed[:MAX_FEW]),
    )


def _role(key: Any) -> _Role:
    return _role_of_name(key) if type(key) is str and len(key) <= _MAX_NAME_CHARS else None


@lru_cache(maxsize=4096)
def _role_of_name(key: str) -> _Role:
    *first, last = name_words(key) or ("",)
    if last in ("command", "commands", "cmd", "script") or (last == "code" and not first):
        return "command"
    if last in (
        "query",
        "queries",
        "q",
        "pattern",
        "regex",
        "search",
        "keyword",
        "keywords",
        "term",
        "terms",
    ):
        return "search"
    if not {"offset", "page", "start", "end", "skip", "line", "cursor", "range"}.isdisjoint((*first, last)):
        return "position"
    if last in _NAMING or (last in ("number", "no", "code") and not _NUMBERED.isdisjoint(first)):
        return "identifier" if _SELF_MADE.isdisjoint(first) else None
    return None


def _read_command(request: Request, command: str) -> None:
    request.command, request.deed = True, ()
    start = _CHANGE_OF_FOLDER.match(command)
    line = command[start.end() if start else 0 :][: _MAX_SEARCH_CHARS + 1]
    if not line or line.startswith("sleep "):
        request.waits = True
    elif _SEARCH_COMMAND.match(line):
        if len(line) <= _MAX_SEARCH_CHARS:
            request.search = _hash_words(line)
    elif not _LOOKING_COMMAND.match(line):
        words = line[:_MAX_NAME_CHARS].encode("utf-8", "replace").lower().translate(TO_SPACES).split()
        request.deed = hash_each(map(stem, words[:_COMMAND_WORDS]))


def _hash_words(text: str) -> tuple[int, ...]:
    return hash_each(text.lower().encode("utf-8", "replace").translate(TO_SPACES).split()[:MAX_FEW])


def _refers(tool: _Tool, key: str, value: str) -> bool:
    """A tool that makes a thing may be told what to call it."""
    if not _IDENTIFIER.fullmatch(value) or _DATE.match(value):
        return False
    return not tool.creates or not tool.words.issuperset(name_words(key)[:-1])
