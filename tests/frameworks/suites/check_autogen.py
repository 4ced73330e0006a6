import json

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.messages import StructuredMessage
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient

from driftline import Belief
from driftline.sdk.autogen import DriftlineTermination

ABILITIES = {
    "function_calling": True,
    "vision": False,
    "json_output": False,
    "family": "unknown",
    "structured_output": False,
}


def tail_log(job: int) -> str:
    """Reads a job's log."""
    if job < 0:
        raise OSError("no such job")
    return "empty"


def reply(content, thought=None):
    usage = RequestUsage(prompt_tokens=9, completion_tokens=1)
    return CreateResult(content=content, thought=thought, finish_reason="stop", usage=usage, cached=False)


def call(name, thought=None, **arguments):
    return reply([FunctionCall("call-1", json.dumps(arguments), name)], thought)


def scripted(name, *replies, **settings):
    model = ReplayChatCompletionClient(replies, model_info=ABILITIES)
    return AssistantAgent(name, model, tools=[tail_log], **settings), model


def debate():
    beliefs = [
        reply(json.dumps({"claim": "The disk is full", "confidence": 0.4 + step / 25})) for step in range(14)
    ]
    (analyst, first), (critic, second) = (
        scripted("analyst", *beliefs[::2]),
        scripted("critic", *beliefs[1::2]),
    )
    return [analyst, critic], lambda: len(first.create_calls) + len(second.create_calls)


async def test_halt_on_closure_stops_the_next_speaker(published):
    agents, model_calls = debate()
    hook = DriftlineTermination(published.corridor(on_closure="halt"))
    result = await RoundRobinGroupChat(agents, termination_condition=hook | MaxMessageTermination(15)).run(
        task="Why?"
    )
    summary = hook.latest.summary()
    assert result.stop_reason.startswith(f"driftline halted run {summary.run_id}: Confidence")
    assert model_calls() == summary.closure_turn == len(published.turns) < 14
    assert (summary.agents, published.turns[0]["task"]) == (["analyst", "critic"], "Why?")
    assert published.ended == [summary.run_id]


async def test_halt_on_a_loop(published):
    agent, model = scripted("operator", *[call("tail_log", job=7)] * 9)
    hook = DriftlineTermination(published.corridor(on_loop="halt"))
    await RoundRobinGroupChat([agent], termination_condition=hook, max_turns=9).run(task="Why?")
    assert len(model.create_calls) == 4
    assert published.outline == [("operator", "tail_log", False, 10)] * 4


async def test_default_only_observes_and_each_run_is_its_own(published):
    agents, model_calls = debate()
    hook = DriftlineTermination(published.corridor())
    team = RoundRobinGroupChat(agents, termination_condition=hook, max_turns=12)
    await team.run(task="Why?")
    assert (model_calls(), [finding.kind for finding in hook.latest.findings]) == (12, ["closure"])
    agents, _ = debate()
    await RoundRobinGroupChat(agents, termination_condition=hook, max_turns=2).run()
    assert (hook.latest.summary().turns, len(set(published.ended))) == (2, 2)


async def test_turns_hold_tools_errors_handoffs_and_tokens_once(published):
    steps = [call("tail_log", "Looking.", job=1), call("tail_log", job=-1), call("transfer_to_expert")]
    triage, _ = scripted("triage", *steps, handoffs=["expert"])
    expert, _ = scripted("expert", reply("A full disk. DONE"))
    hook = DriftlineTermination(published.corridor())
    await Swarm([triage, expert], termination_condition=hook | TextMentionTermination("DONE")).run(
        task="Why?"
    )
    assert published.outline == [
        ("triage", "tail_log", False, 10),
        ("triage", "tail_log", True, 10),
        ("triage", "transfer_to_expert", False, 10),
        ("expert", None, False, 10),
    ]
    assert (published.turns[0]["output"], published.turns[0]["tool"]["result"]) == ("Looking.", "empty")
    assert (published.turns[0]["context"], hook.latest.summary().status) == ("__REDACTED__", "ok")


async def test_a_fault_in_the_observer_leaves_the_team_alone(published, broken_fold):
    agents, model_calls = debate()
    hook = DriftlineTermination(published.corridor(on_closure="halt"))
    await RoundRobinGroupChat(agents, termination_condition=hook, max_turns=12).run(task="Why?")
    assert (model_calls(), hook.latest.errors) == (12, 13)


async def test_run_sees_a_crash_the_limit_of_turns_and_a_tools_start(published):
    hook = DriftlineTermination(published.corridor())

    def team(condition, *replies):
        return RoundRobinGroupChat(
            [scripted("operator", *replies)[0]], termination_condition=condition, max_turns=2
        )

    calls = [call("tail_log", job=job) for job in (1, 2)]
    result = await hook.run(team(hook | TextMentionTermination("DONE"), *calls), task="Why?")
    assert "Maximum number of turns" in result.stop_reason
    with pytest.raises(RuntimeError):
        await hook.run(team(hook, reply("One.")), task="Why?")
    await hook.run(team(hook, reply("One."), reply("Two.")), task="Why?")
    assert published.calls == [("start", "tail_log"), ("end", "tail_log")] * 2
    assert published.endings == [("step_limit", None), ("error", "ValueError")]
    assert (len(set(published.ended)), published.turns[-2]["task"]) == (3, "Why?")


async def test_an_operators_halt_stops_the_next_speaker(published):
    hook = DriftlineTermination(published.corridor())

    def work() -> None:
        """Works."""
        published.stop(hook.latest)

    model = ReplayChatCompletionClient([call("work")] * 3, model_info=ABILITIES)
    team = RoundRobinGroupChat([AssistantAgent("operator", model, tools=[work])], termination_condition=hook)
    assert "Too costly" in (await team.run(task="Why?")).stop_reason
    assert len(model.create_calls) == 1


async def test_the_belief_model_is_read(published):
    said = Belief(claim="Full disk", evidence_ids=["df"], stance="support", confidence=0.7)
    agent, _ = scripted("analyst", reply(said.model_dump_json()), output_content_type=Belief)
    hook = DriftlineTermination(published.corridor())
    settings = {
        "termination_condition": hook,
        "max_turns": 1,
        "custom_message_types": [StructuredMessage[Belief]],
    }
    await RoundRobinGroupChat([agent], **settings).run(task="Why?")
    assert hook.latest.summary().confidence == 0.7


def test_example(run_example):
    printed, summary = run_example("autogen_termination")
    assert f"{summary['closure_turn']} model calls" in printed
    assert summary["turns"] == summary["closure_turn"]
