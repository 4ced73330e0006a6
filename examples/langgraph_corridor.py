"""The corridor's nodes: a debate closes on itself, is rewound twice, and is then halted.

Needs the "langgraph" extra and no API key.
"""

import operator
import os
from typing import Annotated, Any

from langgraph.graph import StateGraph

from driftline import Client, CorridorSpec, ResonanceCorridor
from driftline.sdk.langgraph import CorridorNodes, CorridorState

os.environ["LANGSMITH_TRACING"] = "false"


class Debate(CorridorState, total=False):
    confidences: Annotated[list[float], operator.add]


def speak(state: Debate) -> dict[str, Any]:
    """Stands in for a model that is always a little surer than the last speaker."""
    if state["corridor"]["route"] == "rewind":
        print(f"Rewound to confidence {state['confidences'][-1]}: {state['corridor']['reason']}")
    spoken = len(state["confidences"])
    confidence = round(0.4 + spoken * 0.05, 2)
    belief = {"claim": "The cache is cold", "confidence": confidence, "evidence_ids": ["graph-1"]}
    turn = {"agent": ["analyst", "critic"][spoken % 2], "belief": belief}
    return {"confidences": [confidence], "turn": turn, "done": confidence >= 0.95}


with Client(system="example") as client:
    corridor = ResonanceCorridor(CorridorSpec(max_steps=40), on_closure="rewind", client=client)
    graph = CorridorNodes(corridor, speak).add_to(StateGraph(Debate)).compile()
    report = graph.invoke({"task": "Why is checkout slow?"})["corridor"]
    if report["route"] == "halt":
        print(f"driftline halted run {report['run_id']}: it closed again after {report['rewinds']} rewinds.")
