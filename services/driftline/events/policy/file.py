"""Reads a policy file."""

from pathlib import Path

import yaml

from driftline.events.policy.model import Policy, PolicyError


def load_policy(path: Path | str | None) -> Policy:
    """The default policy if there is no file. Raises PolicyError, which names the file and the key."""
    if path is None:
        return Policy()
    try:
        document = yaml.safe_load(Path(path).read_bytes())
        if not isinstance(document, dict | None):
            raise PolicyError("a policy is a mapping of keys")
        return Policy(document)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except (PolicyError, yaml.YAMLError) as error:
        raise PolicyError(f"{path}: {' '.join(str(error).split())}") from None
