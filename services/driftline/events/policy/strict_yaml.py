"""YAML without its traps: `no` and `12:30` are text, `1e3` is a number, and a repeated key is an error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_VALUES = 100_000
MAX_TEXT = 2_000_000

KeyPath = tuple[str, ...]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,18}")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_TAG = "tag:yaml.org,2002:"
_TAGS = (None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")))


class YamlError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    value: dict[str, Any] = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)
    blank: set[KeyPath] = field(default_factory=set)
    """The keys with nothing after them, as opposed to a written null."""


def load_yaml(text: str, verbatim: tuple[str, ...] = ()) -> Document:
    """The items of a list under a key in `verbatim` are text, whatever they look like. Raises YamlError."""
    try:
        return _Builder(text, verbatim).document
    except YamlError:
        if "\n\t" not in text:
            raise
    return _Builder(_indented_with_spaces(text), verbatim).document


def _indented_with_spaces(text: str) -> str:
    """YAML forbids tabs, but their meaning is plain unless other lines are indented with spaces."""
    lines = []
    first: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        rest = line.lstrip("\t ")
        margin = line[: len(line) - len(rest)]
        if margin and rest and not rest.startswith("#"):
            first.setdefault(margin[0], number)
        lines.append(margin.replace("\t", "  ") + rest)
    if len(first) > 1:
        message = f"this line is indented with a tab and line {first[' ']} with spaces; use spaces alone"
        raise YamlError(message, first["\t"])
    return "\n".join(lines)


class _Builder:
    def __init__(self, text: str, verbatim: tuple[str, ...]) -> None:
        self.document = Document()
        self._verbatim = verbatim
        self._events: Iterator[Any] = map(_decoded, yaml.parse(text, _LOADER))
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._text = 0
        self._path: KeyPath = ()
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and (value := self._value(event, ())) is not None:
                    if not isinstance(value, dict):
                        raise _error("the file must be a mapping, with one `key: value` to a line", event, ())
                    if self.document.value:
                        raise _error("a second document starts here; join the two", event, ())
                    self.document.value = value
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            if error.context_mark and re.search("quoted|simple key|flow", error.context or ""):
                mark = error.context_mark
            near = f", after {'.'.join(self._path)}" if self._path else ""
            raise YamlError(f"not YAML{near}: {error.problem}", mark.line + 1 if mark else 1) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
            raise YamlError(f"not YAML: character U+{error.character:04X} is not allowed", line) from None

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _error(f"*{event.anchor} names no earlier anchor; if it is text, quote it", event, path)
            value, values, text = self._anchors[event.anchor]
            self._spend(values, text, event, path)
            return value
        if len(path) > MAX_DEPTH:
            raise _error(f"nested more than {MAX_DEPTH} levels deep", event, path[:3])
        if event.tag not in _TAGS:
            raise _error(f"the tag {event.tag} is not supported; if it is text, quote it", event, path)
        values, text = self._values, self._text
        self._spend(1, len(getattr(event, "value", "")), event, path)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                self.document.lines[place := (*path, str(len(value)))] = item.start_mark.line + 1
                value.append(self._value(item, place))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values, self._text - text
        return value

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _error("a key must be plain text", key, path)
            self._path = place = (*path, key.value)
            self._spend(0, len(key.value), key, place)
            if key.value in own:
                raise _error(f"this key is already on line {self.document.lines[place]}", key, place)
            self.document.lines[place] = key.start_mark.line + 1 if key.start_mark else 1
            value = self._value(next(self._events), place)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _error("only mappings can be merged", key, place)
                merged = source | merged
        return merged | own

    def _scalar(self, event: Any, path: KeyPath) -> Any:
        text: str = event.value
        if event.style or event.tag == _TAG + "str":
            return text
        if text.startswith(("\u201c", "\u2018", "\u201e")) and text.endswith(("\u201d", "\u2019", "\u201c")):
            raise _error('these quotation marks are typographic; use straight ones (")', event, path)
        if len(path) > 1 and path[-2] in self._verbatim:
            return text
        if not text:
            self.document.blank.add(path)
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _INTEGER.fullmatch(text):
            return int(text.replace("_", ""))
        return float(text) if len(text) < 40 and _FLOAT.fullmatch(text) else text

    def _spend(self, values: int, text: int, event: Any, path: KeyPath) -> None:
        """An alias costs as much as what it stands for, so a few lines cannot expand without limit."""
        self._values += values
        self._text += text
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            limit = f"{MAX_VALUES:,} values or {MAX_TEXT:,} characters"
            raise _error(f"with its aliases written out, the file has more than {limit}", event, path[:3])


def _decoded(event: Any) -> Any:
    """An accent that an old editor saved does no harm in a comment. In a name or a pattern it would."""
    if "\ufffd" in getattr(event, "value", ""):
        raise _error("this line is not UTF-8; save the file as UTF-8", event, ())
    return event


def _error(message: str, event: Any, path: KeyPath) -> YamlError:
    return YamlError(f"{'.'.join(path)[:200]}: {message}" if path else message, event.start_mark.line + 1)
