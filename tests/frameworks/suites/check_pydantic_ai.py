import asyncio

import pytest
from pydantic_ai import Agent, ModelRetry, UsageLimitExceeded, UsageLimits, models
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as GeneratedModel
from pydantic_ai.usage import RequestUsage

from driftline import Belief, RunHalted
from driftline.sdk.pydantic_ai import DriftlineCapability

models.ALLOW_MODEL_REQUESTS = False


def tail_log(job: int) -> str:
    if job < 0:
        raise ModelRetry("no such job")
    if job == 0:
        raise OSError("the disk is gone")
    return "empty"


def scripted(hook, *steps, **settings):
    calls = []

    def answer(messages, info):
        calls.append(messages)
        return ModelResponse(
            steps[len(messages) // 2],
            usage=RequestUsage(input_tokens=9, output_tokens=1, cache_read_tokens=4, cache_write_tokens=2),
        )

    agent = Agent(
        FunctionModel(answer), name="operator", tools=[tail_log], capabilities=[hook], retries=5, **settings
    )
    return agent, calls


def looping(hook, polls=8):
    return scripted(
        hook, *([ToolCallPart("tail_log", {"job": 7})] for _ in range(polls)), [TextPart("No idea.")]
    )


async def test_halt_stops_the_next_model_call(published):
    hook = DriftlineCapability(published.corridor(on_loop="halt"))
    agent, calls = looping(hook)
    with pytest.raises(RunHalted, match="tail_log") as halt:
        await agent.run("Why?")
    assert len(calls) == hook.latest.findings[0].turn == 4
    assert published.outline == [("operator", "tail_log", False, 10)] * 4
    assert published.ended == [halt.value.run_id]
    assert not hook._recorders


async def test_default_only_observes(published):
    hook = DriftlineCapability(published.corridor())
    assert (await looping(hook)[0].run("Why?")).output == "No idea."
    assert [finding.kind for finding in hook.latest.findings] == ["loop"]
    assert (len(published.turns), hook.latest.errors) == (9, 0)


async def test_turns_hold_tools_errors_structured_output_and_tokens_once(published):
    hook = DriftlineCapability(published.corridor())
    agent, _ = scripted(
        hook,
        [TextPart("Looking."), ToolCallPart("tail_log", {"job": 1})],
        [ToolCallPart("tail_log", {"job": -1})],
        [ToolCallPart("tail_log", {"job": "seven"})],
        [ToolCallPart("imaginary", {})],
        [
            ToolCallPart(
                "final_result",
                {"claim": "Full disk", "confidence": 0.7, "stance": "support", "evidence_ids": []},
            )
        ],
        output_type=Belief,
        instructions="Be brief.",
    )
    await agent.run("Why?")
    assert published.outline == [
        ("operator", "tail_log", False, 10),
        ("operator", "tail_log", True, 10),
        ("operator", "tail_log", True, 10),
        ("operator", "imaginary", True, 10),
        ("operator", None, False, 10),
    ]
    first = published.turns[0]
    assert (first["task"], first["output"], first["tool"]["result"]) == ("Why?", "Looking.", "empty")
    assert hook.latest.summary().confidence == 0.7
    assert first["context"] == "Be brief.\nWhy?"
    assert first["tokens"] == {"input": 9, "output": 1, "cache_read": 4, "cache_write": 2}
    assert (published.calls[:4], published.endings) == ([("start", "tail_log"), ("end", "tail_log")] * 2, [])


async def test_tool_that_kills_the_run_is_a_failed_turn(published):
    agent, _ = scripted(DriftlineCapability(published.corridor()), [ToolCallPart("tail_log", {"job": 0})])
    with pytest.raises(OSError, match="the disk is gone"):
        await agent.run("Why?")
    assert [turn["tool"]["error"] for turn in published.turns] == ["OSError: the disk is gone"]
    assert published.endings == [("error", "OSError")]


async def test_the_limit_of_requests_ends_the_run_so(published):
    agent, _ = looping(DriftlineCapability(published.corridor()))
    with pytest.raises(UsageLimitExceeded):
        await agent.run("Why?", usage_limits=UsageLimits(request_limit=2))
    assert published.endings == [("step_limit", "UsageLimitExceeded")]


async def test_an_operators_halt_stops_the_next_model_call(published):
    hook = DriftlineCapability(published.corridor())
    agent, calls = scripted(hook, [ToolCallPart("work", {})], [TextPart("Done.")])
    agent.tool_plain(name="work")(lambda: published.stop(hook.latest))
    with pytest.raises(RunHalted, match="Too costly"):
        await agent.run("Why?")
    assert (len(calls), published.endings) == (1, [])


async def test_a_streamed_run_is_seen(published):
    agent = Agent(GeneratedModel(custom_output_text="All is well."), name="writer")
    async with agent.run_stream(
        "How is it?", capabilities=[DriftlineCapability(published.corridor())]
    ) as stream:
        await stream.get_output()
    assert [(turn["agent"], turn["output"]) for turn in published.turns] == [("writer", "All is well.")]
    assert len(published.ended) == 1


async def test_concurrent_runs_of_one_agent_stay_apart(published):
    agent, _ = looping(DriftlineCapability(published.corridor(on_loop="halt")), polls=3)
    await asyncio.gather(*(agent.run("Why?") for _ in range(3)))
    assert (len(set(published.ended)), len(published.turns)) == (3, 12)


async def test_a_fault_in_the_observer_leaves_the_agent_alone(published, broken_fold):
    hook = DriftlineCapability(published.corridor(on_loop="halt"))
    assert (await looping(hook)[0].run("Why?")).output == "No idea."
    assert hook.latest.errors == 10


def test_example(run_example):
    printed, summary = run_example("pydantic_ai_capability")
    assert "4 model calls" in printed
    assert (summary["turns"], summary["findings"][0]["kind"]) == (4, "loop")
