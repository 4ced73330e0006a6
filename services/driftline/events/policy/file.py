"""Reads a policy file. An error names the file, the line and the key."""

import json
import re
from pathlib import Path
from typing import Any

from driftline.events.policy.model import Policy, PolicyError, SystemPolicy
from driftline.events.policy.rubric import inline_rubrics
from driftline.events.policy.section import Section
from driftline.events.policy.strict_yaml import Document, KeyPath, YamlError, load_yaml

MAX_FILE_BYTES = 1024 * 1024

# Labels such as TRUE and ids such as 007 must stay as they were written.
_VERBATIM_LISTS = ("allowed_labels", "evidence_pool")
_SECTIONS = {name for name, field in SystemPolicy.model_fields.items() if isinstance(field.default, Section)}
# What comes along when a policy is copied from a page or a chat.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_HARD_SPACES = re.compile("^[ \xa0]+(?:-\xa0+)?|(?<=:)\xa0+|(?<!\xa0)\xa0++$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*#.*|\s#[^\"']*$")


def load_policy(path: Path | str | None) -> Policy:
    """The default policy if there is no file. Raises PolicyError."""
    if path is None:
        return Policy()
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    if len(raw) > MAX_FILE_BYTES:
        raise PolicyError(f"{path}: the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
    try:
        document = load_yaml(_decode(raw), _VERBATIM_LISTS)
    except YamlError as error:
        raise PolicyError(f"{path}:{error.line}: {error}") from None
    if not isinstance(document.value, dict | None):
        raise PolicyError(f"{path}:1: a policy is a mapping, with one `key: value` to a line")
    _fill_blank_sections(document)
    try:
        inline_rubrics(document.value or {}, Path(path).parent)
        return Policy(document.value)
    except (PolicyError, ValueError) as error:
        line = _line_of(str(error), document.lines)
        raise PolicyError(f"{path}:{line}: {error}" if line else f"{path}: {error}") from None


def _decode(raw: bytes) -> str:
    text = raw.decode(json.detect_encoding(raw), "replace")
    lines = re.split("\r*\n|\r", text.lstrip("\ufeff").rstrip("\x1a"))
    # An accent that an old editor saved does no harm in a comment. In a name or a pattern it would.
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line and "\ufffd" in _COMMENT.sub("", line):
            raise YamlError("this line is not UTF-8; save the file as UTF-8", number)
    text = _FENCE.sub("", "\n".join(lines))
    return _HARD_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text)


def _fill_blank_sections(document: Document) -> None:
    """`corridor:` with nothing after it asks for the defaults, while `corridor: null` turns it off."""
    for *parents, key in filter(None, document.blank):
        at_top = not parents or (len(parents) == 2 and parents[0] == "systems")
        if at_top and (key in _SECTIONS or key == "corridor"):
            holder: Any = document.value
            for parent in parents:
                holder = holder.get(parent) if isinstance(holder, dict) else None
            if isinstance(holder, dict):
                holder[key] = {}


def _line_of(message: str, lines: dict[KeyPath, int]) -> int | None:
    """The line of the key that starts the message, or else of the nearest key around it."""
    found = []
    for path, line in lines.items():
        # A contract's terms may be written inside `contract`, and are named without it.
        for keys in {path, tuple(key for key in path if key != "contract")}:
            if message.startswith(name := ".".join(keys)) and message[len(name) :].startswith((":", ".")):
                found.append((len(name), -line))
    return -max(found)[1] if found else None
