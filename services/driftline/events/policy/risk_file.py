"""The file that `learn` writes, and `--risk` reads."""

import json
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from driftline.events.parsing import describe_errors
from driftline.events.policy.model import MAX_POLICY_BYTES, Policy, PolicyError
from driftline.events.policy.risk import RiskModel
from driftline.events.policy.section import Section


class RiskFile(Section):
    version: Literal[1] = 1
    systems: dict[str, RiskModel]


def with_risk(policy: Policy, risk: RiskFile | None) -> Policy:
    """The policy with each system's model. Raises PolicyError."""
    if risk is None:
        return policy
    systems = dict(policy.document.get("systems") or {})
    for name, model in risk.systems.items():
        systems[name] = {**(systems.get(name) or {}), "risk": model.model_dump(mode="json")}
    return Policy({**policy.document, "systems": systems})


def read_risk(path: Path | None) -> RiskFile | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            # An editor may have indented it.
            raw = file.read(4 * MAX_POLICY_BYTES + 1)
        if len(raw) > 4 * MAX_POLICY_BYTES:
            raise PolicyError(f"{path}: the file is larger than {4 * MAX_POLICY_BYTES:,} bytes")
        return RiskFile.model_validate_json(raw.decode(json.detect_encoding(raw)))
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except (ValidationError, UnicodeError) as error:
        problem = describe_errors(error) if isinstance(error, ValidationError) else "it is not text"
        raise PolicyError(f"{path}: not a model that `driftline learn` wrote: {problem}") from None
