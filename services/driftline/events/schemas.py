"""Writes the JSON Schema of every event: `python -m driftline.events.schemas DIRECTORY`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from driftline.events.acts import Act
from driftline.events.controls import Control, PolicyChange
from driftline.events.deliveries import Delivery
from driftline.events.outputs import DeadLetter, Finding, Signals, Summary
from driftline.events.policy import SystemPolicy
from driftline.events.policy.model import POLICY_VERSION
from driftline.events.reading import Reading
from driftline.events.turn import Turn

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_STRUCTS: dict[str, Any] = {
    "reading": Reading,
    "control": Control,
    "policy-change": PolicyChange,
    "act": Act,
    "delivery": Delivery,
    "signals": Signals,
    "finding": Finding,
    "summary": Summary,
    "dead-letter": DeadLetter,
}


def schema_files() -> dict[str, str]:
    schemas = {name: msgspec.json.schema(struct) for name, struct in _STRUCTS.items()}
    schemas |= {"turn": _turn_schema(), "policy": _policy_schema()}
    return {
        f"{name}.schema.json": json.dumps(_DIALECT | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }


def _turn_schema() -> dict[str, Any]:
    """The turn's own keys are at the top, where senders' tools look for them."""
    definitions = msgspec.json.schema(Turn)["$defs"]
    return {**definitions.pop("Turn"), "$defs": definitions}


def _policy_schema() -> dict[str, Any]:
    system = SystemPolicy.model_json_schema()
    definitions = system.pop("$defs") | {"SystemPolicy": system}
    systems = {"type": "object", "additionalProperties": {"$ref": "#/$defs/SystemPolicy"}}
    properties = {"version": {"const": POLICY_VERSION}, **system["properties"], "systems": systems}
    return {
        **system,
        "title": "Policy",
        "description": "A policy file.",
        "properties": properties,
        "$defs": definitions,
    }


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    directory.mkdir(exist_ok=True)
    for filename, text in schema_files().items():
        (directory / filename).write_text(text, encoding="utf-8")
