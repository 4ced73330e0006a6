import asyncio
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from driftline import Belief, RunHalted
from driftline.sdk.langgraph import DriftlineCallback

TASK = {"messages": [("user", "Why is job 7 stuck?")]}
SAID = {"claim": "The disk is full", "evidence_ids": ["df"], "stance": "support", "confidence": 0.7}
ids = count()


class Scripted(BaseChatModel):
    replies: list
    calls: int = 0
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        return (
            self.bind(ls_structured_output_format=shape)
            if (shape := options.get("ls_structured_output_format"))
            else self
        )

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.calls += 1
        return ChatResult(generations=[ChatGeneration(message=self.replies[self.calls - 1])])


def reply(text="", *calls, tokens=10):
    return AIMessage(
        text,
        tool_calls=[{"name": name, "args": args, "id": f"call-{next(ids)}"} for name, args in calls],
        usage_metadata={
            "input_tokens": tokens - 1,
            "output_tokens": 1,
            "total_tokens": tokens,
            "input_token_details": {"cache_read": 4, "cache_creation": 2},
        },
    )


@tool
def tail_log(job: int) -> str:
    """Reads a job's log."""
    if job < 0:
        raise OSError("no such job")
    return "empty"


def looping(polls=12):
    model = Scripted(
        replies=[reply("", ("tail_log", {"job": 7})) for _ in range(polls)] + [reply("No idea.")]
    )
    return model, create_agent(model, [tail_log], name="operator")


@pytest.mark.parametrize("how", ["invoke", "ainvoke", "stream"])
def test_halt_stops_the_next_model_call(published, how):
    model, agent = looping()
    hook = DriftlineCallback(published.corridor(on_loop="halt"))
    with pytest.raises(RunHalted, match="tail_log") as halt:
        started = getattr(agent, how)(TASK, {"callbacks": [hook]})
        asyncio.run(started) if how == "ainvoke" else list(started)
    assert model.calls == hook.latest.findings[0].turn == 4
    assert published.outline == [("operator", "tail_log", False, 10)] * 4
    assert published.ended == [halt.value.run_id]
    assert not hook._parts


def test_default_only_observes(published):
    model, agent = looping()
    hook = DriftlineCallback(published.corridor())
    assert agent.invoke(TASK, {"callbacks": [hook]})["messages"][-1].text == "No idea."
    assert model.calls == len(published.turns) == 13
    assert [finding.kind for finding in hook.latest.findings] == ["loop"]
    assert hook.latest.errors == 0


def test_turns_hold_tools_errors_and_tokens_once(published):
    script = [
        reply("Looking.", ("tail_log", {"job": 1}), ("tail_log", {"job": 2}), tokens=11),
        reply("", ("tail_log", {"job": "seven"}), tokens=12),
        reply("", ("imaginary", {}), tokens=13),
        reply("Done.", tokens=14),
    ]
    hook = DriftlineCallback(published.corridor())
    create_agent(Scripted(replies=script), [tail_log], name="operator").invoke(TASK, {"callbacks": [hook]})
    assert set(published.outline[:2]) == {
        ("operator", "tail_log", False, 11),
        ("operator", "tail_log", False, None),
    }
    assert published.outline[2:] == [
        ("operator", "tail_log", True, 12),
        ("operator", "imaginary", True, 13),
        ("operator", None, False, 14),
    ]
    first = next(turn for turn in published.turns if turn.get("output") == "Looking.")
    assert first["tool"].pop("id").startswith("call-")
    assert first["tool"] == {"name": "tail_log", "arguments": {"job": 1}, "result": "empty"}
    assert published.turns[0]["task"] == "Why is job 7 stuck?"
    assert hook.latest.summary().tokens == 50


def test_tool_that_kills_the_graph_is_a_failed_turn(published):
    agent = create_agent(
        Scripted(replies=[reply("", ("tail_log", {"job": -1}))]), [tail_log], name="operator"
    )
    with pytest.raises(OSError, match="no such job"):
        agent.invoke(TASK, {"callbacks": [DriftlineCallback(published.corridor())]})
    assert [turn["tool"]["error"] for turn in published.turns] == ["OSError: no such job"]
    assert len(published.ended) == 1


def test_closure_in_structured_output_halts_a_plain_graph(published):
    beliefs = [SAID | {"confidence": 0.4 + step / 20} for step in range(12)]
    model = Scripted(replies=[reply("", ("Belief", belief)) for belief in beliefs])

    def speak(state):
        return {"messages": [("ai", model.with_structured_output(Belief).invoke(state["messages"]).claim)]}

    graph = StateGraph(MessagesState).add_node("analyst", speak).add_node("critic", speak)
    graph.add_edge(START, "analyst").add_edge("analyst", "critic").add_edge("critic", "analyst")
    hook = DriftlineCallback(published.corridor(on_closure="halt"))
    with pytest.raises(RunHalted, match="Confidence"):
        graph.compile().invoke(TASK, {"callbacks": [hook]})
    summary = hook.latest.summary()
    assert (summary.agents, summary.tool_calls) == (["analyst", "critic"], 0)
    assert model.calls == summary.closure_turn


def test_response_format_of_a_prebuilt_agent_is_its_output(published):
    model = Scripted(replies=[reply("", ("Belief", SAID))])
    hook = DriftlineCallback(published.corridor())
    create_agent(model, response_format=ToolStrategy(Belief), name="analyst").invoke(
        TASK, {"callbacks": [hook]}
    )
    assert published.outline == [("analyst", None, False, 10)]
    assert hook.latest.summary().confidence == 0.7


def test_tools_run_by_hand_are_seen(published):
    model, _ = looping()

    def tools(state):
        return {"messages": [ToolMessage("empty", tool_call_id=state["messages"][-1].tool_calls[0]["id"])]}

    graph = StateGraph(MessagesState).add_node(tools)
    graph.add_node("planner", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "planner").add_edge("tools", "planner")
    graph.add_conditional_edges("planner", lambda state: "tools" if state["messages"][-1].tool_calls else END)
    with pytest.raises(RunHalted):
        graph.compile().invoke(TASK, {"callbacks": [DriftlineCallback(published.corridor(on_loop="halt"))]})
    assert model.calls == 4
    assert [turn["tool"]["result"] for turn in published.turns] == ["empty"] * 4


async def test_one_callback_keeps_concurrent_runs_apart(published):
    (stuck_model, stuck), (_, healthy) = looping(), looping(polls=3)
    config = {"callbacks": [DriftlineCallback(published.corridor(on_loop="halt"))]}
    outcomes = await asyncio.gather(
        stuck.ainvoke(TASK, config), healthy.ainvoke(TASK, config), return_exceptions=True
    )
    assert [type(outcome) for outcome in outcomes] == [RunHalted, dict]
    assert stuck_model.calls == 4
    assert len(set(published.ended)) == 2


def test_a_watch_spans_an_approval_and_counts_its_call_once(published):
    model, _ = looping(polls=1)
    approval = HumanInTheLoopMiddleware({"tail_log": True})
    agent = create_agent(
        model, [tail_log], name="operator", middleware=[approval], checkpointer=InMemorySaver()
    )
    with published.corridor().watch("ticket-7") as watch:
        config = {"callbacks": [DriftlineCallback(watch)], "configurable": {"thread_id": "1"}}
        assert "__interrupt__" in agent.invoke(TASK, config)
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
        assert published.ended == []
    assert published.outline == [("operator", "tail_log", False, 10), ("operator", None, False, 10)]
    assert published.ended == ["ticket-7"]


def test_a_fault_in_the_observer_leaves_the_agent_alone(published, broken_fold):
    model, agent = looping(polls=5)
    hook = DriftlineCallback(published.corridor(on_loop="halt"))
    agent.invoke(TASK, {"callbacks": [hook]})
    assert (model.calls, hook.latest.errors) == (6, 7)


def test_the_recursion_limit_and_a_crash_end_the_run_so(published):
    hook = DriftlineCallback(published.corridor())
    with pytest.raises(GraphRecursionError):
        looping()[1].invoke(TASK, {"callbacks": [hook], "recursion_limit": 4})
    with pytest.raises(OSError, match="no such job"):
        create_agent(Scripted(replies=[reply("", ("tail_log", {"job": -1}))]), [tail_log]).invoke(
            TASK, {"callbacks": [hook]}
        )
    assert published.endings == [("step_limit", "GraphRecursionError"), ("error", "OSError")]
    assert published.calls == [("start", "tail_log"), ("end", "tail_log")] * 3
    assert published.turns[0]["tokens"] == {"input": 9, "output": 1, "cache_read": 4, "cache_write": 2}


def test_an_interrupt_and_a_hand_off_are_no_failure_and_leave_no_call_open(published):
    @tool
    def hand_off() -> Command:
        """Asks a person, then passes the work on."""
        interrupt("May I?")
        return Command(goto="expert", graph=Command.PARENT)

    graph = StateGraph(MessagesState).add_node("expert", lambda state: {}).add_edge(START, "triage")
    graph.add_node("triage", create_agent(Scripted(replies=[reply("", ("hand_off", {}))]), [hand_off]))
    graph = graph.compile(InMemorySaver())
    with published.corridor().watch() as watch:
        config = {"callbacks": [DriftlineCallback(watch)], "configurable": {"thread_id": "1"}}
        graph.invoke(TASK, config)
        graph.invoke(Command(resume=True), config)
    assert (published.calls, published.endings) == ([("start", "hand_off"), ("end", "hand_off")] * 2, [])


def test_an_operators_halt_stops_the_next_model_call(published):
    hook = DriftlineCallback(published.corridor())
    work = tool("work", description="Works.")(lambda: published.stop(hook.latest))
    model = Scripted(replies=[reply("", ("work", {})), reply("Done.")])
    with pytest.raises(RunHalted, match="Too costly"):
        create_agent(model, [work]).invoke(TASK, {"callbacks": [hook]})
    assert (model.calls, published.endings) == (1, [])


@pytest.mark.parametrize(
    ("prompt", "kinds"), [("You tend job 5830917.", []), ("You tend jobs.", ["unsourced"])]
)
def test_an_identifier_from_the_system_prompt_is_not_invented(published, prompt, kinds):
    hook = DriftlineCallback(published.corridor())
    model = Scripted(replies=[reply("", ("tail_log", {"job": 1, "job_id": "5830917"})), reply("Done.")])
    create_agent(model, [tail_log], system_prompt=prompt).invoke(TASK, {"callbacks": [hook]})
    assert [finding.kind for finding in hook.latest.findings] == kinds
    assert [prompt in turn.get("context", "") for turn in published.turns] == [True, False]


def test_example(run_example):
    printed, summary = run_example("langgraph_callback")
    assert "4 model calls" in printed
    assert (summary["turns"], summary["findings"][0]["kind"]) == (4, "loop")
