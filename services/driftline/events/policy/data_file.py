"""Reads the YAML that a user wrote: a policy, a rubric or a script."""

import json
import re
from pathlib import Path
from typing import Any

from driftline.events.policy.strict_yaml import Document, YamlError, load_yaml

MAX_FILE_BYTES = 1024 * 1024

# What comes along when YAML is copied from a page or a chat.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_HARD_SPACES = re.compile("^[ \xa0]+(?:-\xa0+)?|(?<=:)\xa0+|(?<!\xa0)\xa0++$", re.MULTILINE)


def read_mapping(path: Path, text_lists: tuple[str, ...] = ()) -> dict[str, Any]:
    return read_yaml(path, text_lists).value


def read_yaml(path: Path, text_lists: tuple[str, ...] = ()) -> Document:
    """Items of the lists named in `text_lists` stay text. Raises ValueError, which names the file."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise ValueError(f"{path}: the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
        text = raw.decode(json.detect_encoding(raw), "replace").lstrip("\ufeff").rstrip("\x1a")
        text = _FENCE.sub("", re.sub("\r*\n|\r", "\n", text))
        return load_yaml(_HARD_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text), text_lists)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except YamlError as error:
        raise ValueError(f"{path}:{error.line}: {error}") from None
