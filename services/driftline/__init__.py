"""driftline: live drift, contract and loop signals for multi-agent LLM systems."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftline.errors import DriftlineError as DriftlineError
    from driftline.events.outputs import Finding as Finding
    from driftline.events.policy import CorridorSpec as CorridorSpec
    from driftline.events.policy import Policy as Policy
    from driftline.events.policy import load_policy as load_policy
    from driftline.log.settings import KafkaSettings as KafkaSettings
    from driftline.sdk.belief import Belief as Belief
    from driftline.sdk.client import AsyncClient as AsyncClient
    from driftline.sdk.client import Client as Client
    from driftline.sdk.corridor import ResonanceCorridor as ResonanceCorridor
    from driftline.sdk.decision import Decision as Decision
    from driftline.sdk.decision import RunHalted as RunHalted
    from driftline.sdk.run import Run as Run
    from driftline.sdk.watch import Watch as Watch

# Each is imported on first use, so that the command line does not pay for the SDK.
_MODULES = {
    "AsyncClient": "sdk.client",
    "Belief": "sdk.belief",
    "Client": "sdk.client",
    "CorridorSpec": "events.policy",
    "Decision": "sdk.decision",
    "DriftlineError": "errors",
    "Finding": "events.outputs",
    "KafkaSettings": "log.settings",
    "Policy": "events.policy",
    "ResonanceCorridor": "sdk.corridor",
    "Run": "sdk.run",
    "RunHalted": "sdk.decision",
    "Watch": "sdk.watch",
    "load_policy": "events.policy",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
