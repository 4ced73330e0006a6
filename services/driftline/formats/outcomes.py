"""Reads a file of outcomes: JSON Lines, a JSON array, or a table as a spreadsheet saves it."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from driftline.errors import DriftlineError
from driftline.formats.problems import DamageError
from driftline.formats.source import Source

MAX_FILE_BYTES = 256 * 2**20

_TRUE = "true yes y 1 1.0 1,0 pass passed success succeeded successful ok wahr vrai verdadero ja oui"
_FALSE = "false no n 0 0.0 0,0 fail failed failure unsuccessful falsch faux falso nein non"
_WORDS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_UNKNOWN = ("", "none", "null", "n/a", "na", "nan", "-")
# In order of preference, as `_plain` spells them.
_ID_NAMES = ("runid", "run", "id")
_SUCCESS_NAMES = ("success", "successful", "succeeded", "outcome", "passed", "pass", "result")
_MAX_TITLE_ROWS = 20
_EXPECTED = "an outcome has `run_id` and `success`"
# Brackets and commas between records are passed over, so an array reads as lines do.
_VALUE = re.compile(r"[^\s,\[\]\ufeff]")


def read_outcomes(path: str) -> dict[str, bool]:
    """By run id. A later row replaces an earlier one, and a blank outcome is none. Raises DriftlineError."""
    source = Source(path)
    text = _text(source)
    rows = _json_rows(text) if text.lstrip().startswith(("{", "[")) else _table_rows(text)
    outcomes = {}
    try:
        for place, run_id, given in rows:
            word = str(given).strip().casefold()
            if word in _UNKNOWN:
                continue
            if word not in _WORDS:
                raise ValueError(f"{place}: success is true or false, yes or no, 1 or 0, not {word[:40]!r}")
            if type(run_id) not in (str, int) or run_id == "":
                raise ValueError(f"{place}: the run id is missing")
            outcomes[str(run_id)] = _WORDS[word]
    except (ValueError, csv.Error) as error:
        raise DriftlineError(f"{source.name}: {error}") from None
    if not outcomes:
        raise DriftlineError(f"{source.name}: there is no outcome in it; {_EXPECTED}")
    return outcomes


def _text(source: Source) -> str:
    from ftfy import guess_bytes

    raw = bytearray()
    try:
        for chunk in source:
            raw += chunk
            if len(raw) > MAX_FILE_BYTES:
                raise DamageError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    except DamageError as error:
        raise DriftlineError(f"{source.name}: {error}") from None
    return guess_bytes(bytes(raw))[0].rstrip("\x1a")


def _json_rows(text: str) -> Iterator[tuple[str, Any, Any]]:
    decoder, at, line = json.JSONDecoder(strict=False), 0, 1
    while start := _VALUE.search(text, at):
        line += text.count("\n", at, start.start())
        try:
            record, at = decoder.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"line {getattr(error, 'lineno', line)}: this is not JSON") from None
        if not isinstance(record, dict) or not {"run_id", "success"} <= record.keys():
            raise ValueError(f"line {line}: {_EXPECTED}")
        yield f"line {line}", record["run_id"], record["success"]
        line += text.count("\n", start.start(), at)


def _table_rows(text: str) -> Iterator[tuple[str, Any, Any]]:
    """The separator is the one under which some early row is a heading, or else the first row an outcome."""
    for needs_heading, separator in itertools.product((True, False), ",;\t|"):
        table = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        rows = (row for row in table if any(row))
        if needs_heading:
            columns = next(filter(None, map(_columns, itertools.islice(rows, _MAX_TITLE_ROWS))), None)
        else:
            first = next(rows, [])
            columns = (0, 1) if len(first) == 2 and first[1].strip().casefold() in _WORDS else None
            rows = itertools.chain([first], rows)  # type: ignore[assignment]
        if columns is not None:
            for row in rows:
                # Files that were joined repeat their heading.
                if _columns(row) != columns:
                    run_id, success = (row[each].strip() if each < len(row) else "" for each in columns)
                    yield f"line {table.line_num}", run_id, success
            return
    raise ValueError("no row names the columns `run_id` and `success`")


def _columns(row: list[str]) -> tuple[int, int] | None:
    names = [_plain(cell) for cell in row]
    run_id, success = (next((n for n in known if n in names), None) for known in (_ID_NAMES, _SUCCESS_NAMES))
    return (names.index(run_id), names.index(success)) if run_id and success else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
