"""Reads a rubric or a script: YAML that a user wrote, held to the same rules as a policy."""

import json
from pathlib import Path
from typing import Any

from driftline.events.policy.strict_yaml import YamlError, load_yaml

MAX_FILE_BYTES = 500_000


def read_mapping(path: Path, text_lists: tuple[str, ...] = ()) -> dict[str, Any]:
    """Items of the lists named in `text_lists` stay text. Raises ValueError, which names the file."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise ValueError(f"{path}: the file is larger than {MAX_FILE_BYTES:,} bytes")
        value = load_yaml(raw.decode(json.detect_encoding(raw)), text_lists).value
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path}: the file is not UTF-8; save it as UTF-8") from None
    except YamlError as error:
        raise ValueError(f"{path}:{error.line}: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"{path}: the file must be a mapping, with one `key: value` to a line")
    return value
