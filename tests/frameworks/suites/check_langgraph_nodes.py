import asyncio
import json
import operator
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, MessagesState, StateGraph
from langgraph.types import Command

from driftline import CorridorSpec, DriftlineError
from driftline.sdk.langgraph import CorridorNodes, CorridorState

THREAD = {"configurable": {"thread_id": "1"}}


class State(CorridorState, total=False):
    notes: Annotated[list[str], operator.add]
    plan: str
    spent: Annotated[int, operator.add]


def call(name="tail_log", result="empty", **more):
    return {"agent": "operator", "tool": {"name": name, "arguments": {}, "result": result}, **more}


def poll(state):
    """Loops for nine steps, unless it is given another plan."""
    if state.get("plan") == "restart":
        return {"turn": call("restart", "ok"), "notes": ["restart"], "spent": 1, "done": True}
    return {"turn": call(), "notes": ["poll"], "spent": 1, "done": state["spent"] == 8}


def build(corridor, step=poll, checkpointer=None, state=State, **options):
    return CorridorNodes(corridor, step, **options).add_to(StateGraph(state)).compile(checkpointer)


def test_default_continues_through_a_loop(published):
    graph = build(published.corridor())
    result = graph.invoke({"task": "Unstick job 7"})
    assert {"init", "agent_step", "compute_q", "enforce"} <= graph.nodes.keys()
    assert (result["spent"], result["corridor"]["route"]) == (9, "continue")
    assert [finding["kind"] for finding in result["corridor"]["findings"]] == ["loop"]
    assert [turn["turn"] for turn in published.turns] == list(range(1, 10))
    assert published.turns[0]["task"] == "Unstick job 7"
    assert published.ended == [result["corridor"]["run_id"]]
    assert json.loads(json.dumps(result)) == result


def test_halt_takes_no_further_step_and_goes_its_own_way(published):
    graph = (
        StateGraph(State).add_node("apologise", lambda state: {"plan": "sorry"}).add_edge("apologise", END)
    )
    CorridorNodes(published.corridor(on_loop="halt"), poll).add_to(graph, on_halt="apologise")
    result = graph.compile().invoke({})
    assert (result["spent"], result["plan"], result["corridor"]["causes"]) == (4, "sorry", ["loop"])
    assert len(published.ended) == 1


def test_a_silent_step_still_meets_max_steps(published):
    result = build(
        published.corridor(CorridorSpec(max_steps=5, on_violation="rewind")), lambda _: {"spent": 1}
    ).invoke({})
    assert (result["spent"], result["corridor"]["route"], result["corridor"]["rewinds"]) == (6, "halt", 0)


def test_warning_reroutes(published):
    def slow(state):
        return poll(state) | ({"turn": call(latency_s=9)} if state["spent"] == 1 else {})

    corridor = published.corridor(CorridorSpec(on_warning="reroute"))
    result = build(corridor, slow, reroute=lambda _: {"plan": "restart"}).invoke({})
    assert result["notes"] == ["poll", "poll", "restart"]
    assert len(published.turns) == 3


def test_rewind_restores_the_last_stable_state(published):
    def step(state):
        if state["corridor"]["rewinds"]:
            return {
                "turn": call("search", f"after {state['plan']}"),
                "notes": ["other"],
                "spent": 1,
                "done": True,
            }
        if state["spent"] < 2:
            return {"turn": call("read", state["spent"]), "notes": ["good"], "plan": "sound", "spent": 1}
        # Only a warning at first, which is allowed but is no place to come back to.
        name = "fetch" if state["spent"] == 2 else "retry_fetch"
        return {"turn": call(name, semantic_drift=0.9), "notes": ["bad"], "plan": "ruined", "spent": 1}

    corridor = published.corridor(CorridorSpec(max_retry_ratio=0.1, on_violation="rewind"))
    result = build(corridor, step, InMemorySaver(), keep=["spent"]).invoke({}, THREAD)
    assert (result["notes"], result["plan"], result["spent"]) == (["good", "good", "other"], "sound", 5)
    assert (result["corridor"]["route"], result["corridor"]["signals"]["retry_ratio"]) == ("continue", 0)
    last = published.turns[-1]
    assert (last["turn"], last["parent_turn"], last["tool"]["result"]) == (5, 2, "after sound")


def test_rewinds_are_bounded_and_need_no_checkpointer(published):
    result = build(published.corridor(on_loop="rewind", max_rewinds=3), keep=["spent"]).invoke({})
    assert (result["corridor"]["route"], result["corridor"]["rewinds"], result["spent"]) == ("halt", 3, 7)
    assert "No rewind is left" in result["corridor"]["reason"]


def test_closure_rewinds_to_before_the_basin(published):
    def step(state):
        confidence = 0.4 if state["corridor"]["rewinds"] else 0.4 + len(state["notes"]) / 20
        belief = {"claim": "Full disk", "confidence": confidence, "evidence_ids": ["e1"]}
        return {"turn": {"belief": belief}, "notes": ["."], "done": state["corridor"]["rewinds"] > 0}

    result = build(published.corridor(on_closure="rewind"), step).invoke({})
    assert result["corridor"]["findings"][0]["turn"] > published.turns[-1]["parent_turn"] + 1
    assert len(result["notes"]) == published.turns[-1]["parent_turn"] + 1


@pytest.mark.parametrize(
    ("answer", "route", "spent"),
    [("continue", "continue", 9), ("halt", "halt", 4), ("reroute", "continue", 5)],
)
def test_a_human_decides_in_another_process(published, tmp_path, answer, route, spent):
    def fresh_graph():
        saver = SqliteSaver(sqlite3.connect(tmp_path / "threads.db", check_same_thread=False))
        return build(
            published.corridor(on_loop="human"), checkpointer=saver, reroute=lambda _: {"plan": "restart"}
        )

    (question,) = fresh_graph().invoke({}, THREAD)["__interrupt__"]
    assert "tail_log" in question.value["reason"]
    assert (len(published.turns), published.ended) == (4, [])
    (again,) = fresh_graph().invoke(Command(resume="maybe"), THREAD)["__interrupt__"]
    assert "Resume with one of" in again.value["error"]
    result = fresh_graph().invoke(Command(resume=answer), THREAD)
    assert "__interrupt__" not in result
    assert (result["corridor"]["route"], result["spent"]) == (route, spent)
    assert [turn["turn"] for turn in published.turns] == list(range(1, spent + 1))
    assert published.ended == [question.value["run_id"]]


def test_a_human_can_rewind(published):
    graph = build(published.corridor(on_loop="human", max_rewinds=1), checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    result = graph.invoke(Command(resume="rewind"), THREAD)
    assert (len(result["notes"]), len(published.turns)) == (4, 5)
    assert result["__interrupt__"][0].value["choices"] == ["continue", "halt"]


def test_threads_share_a_graph_but_not_a_run(published):
    together = threading.Barrier(4)

    def step(state):
        if state["spent"] == 0:
            together.wait(30)
        return poll(state)

    graph = build(published.corridor(on_loop="halt"), step, InMemorySaver())
    plans = ["poll", "restart"] * 2
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda n: graph.invoke({"plan": plans[n]}, {"configurable": {"thread_id": n}}), range(4))
        )
    assert [(each["spent"], each["corridor"]["route"]) for each in results] == [
        (4, "halt"),
        (1, "continue"),
    ] * 2
    again = graph.invoke({"plan": "restart"}, {"configurable": {"thread_id": 0}})
    assert (again["corridor"]["route"], again["corridor"]["findings"]) == ("continue", [])
    assert len(set(published.ended)) == 5


class Chat(CorridorState, MessagesState):
    pass


def test_async_step_is_read_from_its_messages_and_rewound(published):
    async def step(state, config):
        assert config["configurable"]["thread_id"] == "1"
        last = state["messages"][-1]
        if state["corridor"]["rewinds"]:
            return {"messages": [AIMessage("I give up.", name="operator")], "done": True}
        if getattr(last, "tool_calls", None):
            return {"messages": [ToolMessage("empty", tool_call_id=last.tool_calls[0]["id"])]}
        request = {"name": "tail_log", "args": {"job": 7}, "id": str(len(state["messages"]))}
        usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
        return {"messages": [AIMessage("", name="operator", tool_calls=[request], usage_metadata=usage)]}

    graph = build(published.corridor(on_loop="rewind"), step, InMemorySaver(), Chat)
    result = asyncio.run(graph.ainvoke({"messages": [("user", "Why?")]}, THREAD))
    assert published.outline == [("operator", "tail_log", False, 10)] * 4 + [("operator", None, False, None)]
    assert [message.type for message in result["messages"]] == ["human", *["ai", "tool"] * 3, "ai"]


@pytest.mark.parametrize("turn", [7, "text", {"latency_s": -1}, {"self": 1}, call(result=threading.Lock())])
def test_a_bad_turn_leaves_the_graph_alone(published, turn):
    graph = build(published.corridor(on_loop="halt"), lambda _: {"turn": turn, "done": True}, InMemorySaver())
    assert graph.invoke({}, THREAD)["corridor"]["route"] == "continue"


def test_a_fault_in_the_observer_leaves_the_graph_alone(published, broken_fold):
    assert build(published.corridor(on_loop="halt")).invoke({})["spent"] == 9


def test_mistakes_are_named_when_the_graph_is_built(published):
    class Bare(TypedDict):
        plan: str

    with pytest.raises(DriftlineError, match="inherits from CorridorState"):
        build(published.corridor(), state=Bare)
    with pytest.raises(DriftlineError, match="`reroute` node"):
        build(published.corridor(on_loop="reroute"))
    with pytest.raises(DriftlineError, match="lacks: spnet"):
        build(published.corridor(), keep=["spnet"])


def test_example(run_example):
    printed, summary = run_example("langgraph_corridor")
    assert "after 2 rewinds" in printed
    assert [finding["kind"] for finding in summary["findings"]] == ["closure"]


def test_a_compiled_graph_can_be_the_step(published):
    inner = StateGraph(Chat).add_node("say", lambda _: {"messages": [AIMessage("The same again.")]})
    graph = build(
        published.corridor(CorridorSpec(max_steps=2)), inner.set_entry_point("say").compile(), state=Chat
    )
    assert len(graph.invoke({"messages": [("user", "Why?")]})["messages"]) == 4
    assert [turn["output"] for turn in published.turns] == ["The same again."] * 3


def test_the_manuals_example():
    page = (Path(__file__).parents[3] / "docs" / "sdk.md").read_text()
    names = {
        "model": FakeListChatModel(responses=["Let me think about what you need."]),
        "checkpointer": InMemorySaver(),
    }
    exec(page.partition("## LangGraph nodes")[2].split("```")[1].removeprefix("python"), names)
    (question,) = names["graph"].invoke({"messages": [("user", "Hello")]}, THREAD)["__interrupt__"]
    assert question.value["causes"] == ["loop"]
