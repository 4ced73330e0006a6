"""Prints users' text as text: neither Rich's markup nor a terminal's escape codes take effect."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from rich.console import Console

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_encoder = msgspec.json.Encoder()


def printable(text: object) -> str:
    """One line, with control characters spelt out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def console(*, stderr: bool = False) -> "Console":
    """Pass users' text through `printable` too. Piped output is wide, so that no id is cut or folded."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=1000 if piped else None)


def warn(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(*rows: object) -> None:
    sys.stdout.buffer.write(_encoder.encode_lines(rows))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
