"""Reads a policy file. An error names the file, the line and the key."""

from pathlib import Path
from typing import Any

from driftline.events.policy.data_file import read_yaml
from driftline.events.policy.model import Policy, PolicyError, SystemPolicy
from driftline.events.policy.rubric import inline_rubrics
from driftline.events.policy.section import Section
from driftline.events.policy.strict_yaml import Document, KeyPath

# Labels such as TRUE and ids such as 007 must stay as they were written.
_VERBATIM_LISTS = ("allowed_labels", "evidence_pool")
_SECTIONS = {name for name, field in SystemPolicy.model_fields.items() if isinstance(field.default, Section)}


def load_policy(path: Path | str | None) -> Policy:
    """The default policy if there is no file. Raises PolicyError."""
    if path is None:
        return Policy()
    try:
        document = read_yaml(Path(path), _VERBATIM_LISTS)
    except ValueError as error:
        raise PolicyError(str(error)) from None
    _fill_blank_sections(document)
    try:
        inline_rubrics(document.value, Path(path).parent)
        return Policy(document.value)
    except (PolicyError, ValueError) as error:
        line = _line_of(str(error), document.lines)
        raise PolicyError(f"{path}:{line}: {error}" if line else f"{path}: {error}") from None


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
