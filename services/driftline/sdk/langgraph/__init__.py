"""LangGraph: a callback that observes and halts any graph, and nodes that can also change its course."""

from driftline.sdk.langgraph.callback import DriftlineCallback
from driftline.sdk.langgraph.nodes import CorridorNodes, CorridorReport, CorridorState

__all__ = ["CorridorNodes", "CorridorReport", "CorridorState", "DriftlineCallback"]
