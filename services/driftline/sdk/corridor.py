"""The fold in the agent's own process, and what to do about what it finds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from driftline.embedder import load_embedder, observation
from driftline.errors import DriftlineError
from driftline.events.outputs import Finding, Route
from driftline.events.policy import CorridorSpec, Policy, load_policy
from driftline.events.policy.override import override
from driftline.events.turn import DEFAULT_SYSTEM, Turn
from driftline.observer.detectors.corridor.corridor import MAX_TEXT_CHARS
from driftline.observer.state import KINDS
from driftline.sdk.client import BaseClient
from driftline.sdk.events import new_id
from driftline.sdk.fields import Tags, merge_tags
from driftline.sdk.rules import Rules
from driftline.sdk.watch import Watch

# A spec routes the corridor's limits. Only the server, which has a clock, finds a hang.
_ROUTED_KINDS = [kind for kind in KINDS if kind not in ("corridor", "hang")]


class ResonanceCorridor:
    """Settings for any number of runs. With no arguments it only observes, and logs each finding."""

    def __init__(
        self,
        spec: CorridorSpec | None = None,
        *,
        on_closure: Route = "continue",
        on_loop: Route = "continue",
        on: Mapping[str, Route] | None = None,
        max_rewinds: int = 2,
        policy: Policy | Mapping[str, Any] | Path | str | None = None,
        client: BaseClient | None = None,
        system: str | None = None,
        tags: Tags | None = None,
        embeddings: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
    ) -> None:
        """Only `spec` and the routes given for kinds of finding change a run's course; a policy never does.

        Raises DriftlineError for a setting that could never work.
        """
        routes = {"closure": on_closure, "loop": on_loop, **(on or {})}
        for kind, route in routes.items():
            if kind not in _ROUTED_KINDS:
                raise DriftlineError(f"the keys of `on` are among {', '.join(_ROUTED_KINDS)}, not {kind!r}")
            if route not in get_args(Route):
                name = f"on[{kind!r}]" if kind in (on or ()) else f"on_{kind}"
                raise DriftlineError(f"{name} is one of {', '.join(get_args(Route))}, not {route!r}")
        if not isinstance(spec, CorridorSpec | None):
            raise DriftlineError(f"a corridor's first argument is a CorridorSpec, not {type(spec).__name__}")
        if max_rewinds < 0:
            raise DriftlineError("max_rewinds cannot be negative")
        system = system or (client.system if client else DEFAULT_SYSTEM)
        policy = _as_policy(policy)
        self.rules = Rules(
            system=system,
            tags=merge_tags(client.tags if client else {}, tags),
            policy=policy if spec is None else override(policy, system, corridor=spec.model_dump()),
            spec=spec,
            on_finding_kind=routes,
            max_rewinds=max_rewinds,
            client=client,
            measure_drift=None if embeddings is None or embeddings == "off" else _drift_meter(embeddings),
            on_finding=on_finding,
        )

    def watch(self, run_id: str | None = None, *, task: str | None = None, tags: Tags | None = None) -> Watch:
        """Starts a run. On the server, its turns follow any that were published under this id before."""
        name = new_id() if run_id is None else str(run_id)
        return Watch(self.rules, name, task, shared=run_id is not None, tags=tags)

    def restore(self, saved: Mapping[str, Any]) -> Watch:
        """Carries on from `Watch.save`, in any process. Raises DriftlineError if that is not what it is."""
        return Watch.restore(self.rules, saved)


def _as_policy(policy: Policy | Mapping[str, Any] | Path | str | None) -> Policy:
    if isinstance(policy, Policy):
        return policy
    return Policy(policy) if isinstance(policy, Mapping) else load_policy(policy)


def _drift_meter(model: str) -> Callable[[str, Turn], float | None]:
    embedder = load_embedder(model)

    def measure(task: str, turn: Turn) -> float | None:
        text = observation(turn)
        return None if text is None else embedder.drift(task[:MAX_TEXT_CHARS], text)

    return measure
