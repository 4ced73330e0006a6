"""The policy in force, which follows its file."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from driftline.errors import DriftlineError
from driftline.events.policy import Policy, PolicyError, load_policy
from driftline.events.policy.data_file import MAX_FILE_BYTES
from driftline.events.policy.risk_file import RiskFile, with_risk
from driftline.gateway.privacy import active_privacy

logger = logging.getLogger(__name__)

_POLL_S = 0.5
_POLLS_BETWEEN_RUBRICS = 4


class LivePolicy:
    """Call it for the policy. The file is read by its path each time, as a ConfigMap's moving links need."""

    def __init__(self, policy: Policy, path: Path | None = None, risk: RiskFile | None = None) -> None:
        self.path = path
        self._risk = risk
        self.refusal: str | None = None
        """Why the file as it stands is not in force."""
        self.listeners: list[Callable[[Policy], None]] = []
        """Told of a new policy in this order. The first may refuse it, by raising DriftlineError."""
        self._policy = with_risk(policy, risk)
        self._privacy_is_kept = False

    def __call__(self) -> Policy:
        return self._policy

    def adopt(self, policy: Policy) -> None:
        """For a policy that comes from no file."""
        self._put_in_force(with_risk(policy, self._risk), from_file=False)

    def _put_in_force(self, policy: Policy, from_file: bool) -> None:
        for listener in self.listeners:
            listener(policy)
        self._policy = policy
        self._privacy_is_kept = not from_file and bool(active_privacy(policy))

    async def follow(self) -> None:
        if (path := self.path) is None:
            return
        previous: bytes | None = None
        loaded: bytes | None = None
        polls = 0
        while True:
            await asyncio.sleep(_POLL_S)
            content, polls = await asyncio.to_thread(_content, path), polls + 1
            # A file that is being written may be a valid policy that lacks its privacy rules.
            settled, previous = content == previous, content
            # A rubric is a file of its own, which may have changed alone.
            recheck = polls % _POLLS_BETWEEN_RUBRICS == 0 and b"rubric" in (content or b"")
            if settled and (content != loaded or recheck) and await self._load(path, content):
                loaded = content

    async def _load(self, path: Path, content: bytes | None) -> bool:
        """False if the file changed meanwhile."""
        try:
            policy = await asyncio.to_thread(lambda: with_risk(load_policy(path), self._risk))
            if await asyncio.to_thread(_content, path) != content:
                return False
            if policy.digest != self._policy.digest:
                if not (content or b"").strip():
                    raise PolicyError(f"{path}: the file is empty; for the defaults, write `version: 1`")
                # Whoever saves a first file, of a few offered lines, does not mean to stop redacting.
                sections = (policy.document, *(policy.document.get("systems") or {}).values())
                if self._privacy_is_kept and not any("privacy" in (each or ()) for each in sections):
                    raise PolicyError(
                        f"{path}: it has no `privacy`, and would end that of the log's last policy"
                    )
                self._put_in_force(policy, from_file=True)
                logger.info("the policy in %s is now in force (%s)", path, policy.digest)
            self.refusal = None
        except DriftlineError as error:
            if self.refusal != str(error):
                logger.error("policy %s stays in force, since %s", self._policy.digest, error)
            self.refusal = str(error)
        return True


def _content(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError:
        return None
