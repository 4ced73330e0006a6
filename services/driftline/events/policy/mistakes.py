"""Words a policy's validation errors for the person who wrote the file."""

import difflib
from typing import Any, get_args

from pydantic import BaseModel, ValidationError


def explain_mistakes(error: ValidationError, model: type[BaseModel], prefix: str) -> str:
    mistakes = []
    for found in error.errors(include_url=False)[:5]:
        path = found["loc"]
        problem = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(path[-1]), _keys_at(model, path[:-1]), n=1)
            problem = f"unknown key; did you mean {close[0]}?" if close else "unknown key"
        elif found["type"] == "model_type":
            problem = "must be a mapping of keys"
        key = ".".join(map(str, path))
        mistakes.append(f"{prefix}{key}: {problem}" if key else f"{prefix}{problem}")
    return "; ".join(mistakes)


def _keys_at(model: Any, path: tuple[int | str, ...]) -> list[str]:
    for key in path:
        field = model.model_fields.get(key)
        if field is not None:
            options = (field.annotation, *get_args(field.annotation))
            model = next((option for option in options if hasattr(option, "model_fields")), model)
    return list(model.model_fields)
