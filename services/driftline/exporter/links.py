"""Where pages and dashboards send a person, and the command that they hand over."""

import re
import shlex
from collections.abc import Sequence
from urllib.parse import quote

from driftline.errors import DriftlineError

# The shipped rules and dashboards are written with these, so that they work on a laptop as they are.
SHIPPED_EXPLORER = "http://localhost:4318"
SHIPPED_RUNBOOK = f"{SHIPPED_EXPLORER}/runbook"

# Nothing that would end a YAML or JSON string, or start a Prometheus or Grafana template.
_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~%+=,:@-]*)?", re.ASCII)
_SHIPPED = re.compile(f"{re.escape(SHIPPED_RUNBOOK)}|{re.escape(SHIPPED_EXPLORER)}")


class Links:
    def __init__(self, explorer: str = SHIPPED_EXPLORER, runbook: str | None = None) -> None:
        self.explorer = _checked("explorer", explorer).rstrip("/")
        self.runbook = _checked("runbook", runbook) if runbook else f"{self.explorer}/runbook"

    def apply(self, shipped: str) -> str:
        """The text of a shipped rule file or dashboard, with these addresses."""
        return _SHIPPED.sub(lambda url: self.runbook if url[0] == SHIPPED_RUNBOOK else self.explorer, shipped)


def _checked(name: str, url: str) -> str:
    if not _PLAIN_URL.fullmatch(url):
        raise DriftlineError(
            f"the {name} URL must look like https://host[:port][/path], with no user, query or fragment"
        )
    return url


def run_path(run_id: str) -> str:
    """Follows the explorer's base URL."""
    return f"/#/runs/{quote(run_id, safe='', errors='replace')}"


def turn_path(run_id: str, turn: int) -> str:
    return f"{run_path(run_id)}/turns/{turn}"


def dashboard_key(run_id: str) -> str:
    """The id as a dashboard's variable, which Grafana pastes into a query without escaping its quotes."""
    return "".join(
        c if c.isprintable() and c not in "%\"'\\$" else quote(c, safe="", errors="replace") for c in run_id
    )


def audit_command(selection: Sequence[str], source: Sequence[str]) -> str:
    """One printable line that bash or zsh splits into exactly these arguments."""
    return " ".join(map(_shell_word, ["driftline", "audit", *selection, *source]))


def _shell_word(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        chr(b) if b < 128 and chr(b).isalnum() else f"\\x{b:02x}" for b in word.encode(errors="replace")
    )
    return f"$'{''.join(spelled)}'"
