import asyncio
import gc
from itertools import count

import pytest
from agents import Agent, MaxTurnsExceeded, Runner, Usage, UserError, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from driftline import Belief, RunHalted
from driftline.sdk.openai_agents import DriftlineHooks

ids = count()


@function_tool
def tail_log(job: int) -> str:
    if job < 0:
        raise OSError("no such job")
    return "empty"


def call(name, **arguments):
    return function_call(name, arguments, call_id=f"call-{next(ids)}")


def scripted(name, *steps, **settings):
    usage = Usage(requests=1, input_tokens=9, output_tokens=1, total_tokens=10)
    usage.input_tokens_details.cached_tokens = 4
    return Agent(name, model=ScriptedModel(steps, default_usage=usage), **{"tools": [tail_log], **settings})


def looping(polls=8):
    return scripted(
        "operator", *([call("tail_log", job=7)] for _ in range(polls)), [assistant_message("No idea.")]
    )


@pytest.mark.parametrize("streamed", [False, True])
async def test_halt_stops_the_next_model_call(published, streamed):
    agent, hooks = looping(), DriftlineHooks(published.corridor(on_loop="halt"))
    with pytest.raises(RunHalted, match="tail_log") as halt:
        if streamed:
            async for _ in Runner.run_streamed(agent, "Why?", hooks=hooks).stream_events():
                pass
        else:
            await Runner.run(agent, "Why?", hooks=hooks)
    assert len(agent.model.calls) == hooks.latest.findings[0].turn == 4
    assert published.outline == [("operator", "tail_log", False, 10)] * 4
    assert published.ended == [halt.value.run_id]


async def test_default_only_observes(published):
    hooks = DriftlineHooks(published.corridor())
    assert (await Runner.run(looping(), "Why?", hooks=hooks)).final_output == "No idea."
    assert [finding.kind for finding in hooks.latest.findings] == ["loop"]
    assert (len(published.turns), hooks.latest.errors) == (9, 0)


async def test_turns_hold_tools_errors_handoffs_and_tokens_once(published):
    expert = scripted("expert", [assistant_message("A full disk.")])
    triage = scripted(
        "triage",
        [assistant_message("Looking."), call("tail_log", job=1)],
        [call("tail_log", job=-1)],
        [call("transfer_to_expert")],
        handoffs=[expert],
        instructions="Be brief.",
    )
    await Runner.run(triage, "Why?", hooks=DriftlineHooks(published.corridor()))
    assert published.outline == [
        ("triage", "tail_log", False, 10),
        ("triage", "tail_log", True, 10),
        ("triage", "transfer_to_expert", False, 10),
        ("expert", None, False, 10),
    ]
    first, *_, last = published.turns
    assert (first["task"], first["output"], last["output"]) == ("Why?", "Looking.", "A full disk.")
    assert first["tool"].pop("id").startswith("call-")
    assert first["tool"] == {"name": "tail_log", "arguments": '{"job":1}', "result": "empty"}
    assert first["context"] == "Be brief.\nWhy?"
    assert first["tokens"] == {"input": 9, "output": 1, "cache_read": 4, "cache_write": 0}
    assert published.calls == [("start", "tail_log"), ("end", "tail_log")] * 2 + [
        ("end", "transfer_to_expert")
    ]
    assert (published.ended, published.endings) == ([first["run_id"]], [])


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_crash_and_the_limit_of_turns_end_the_run_so(published, streamed):
    @function_tool(failure_error_function=None)
    def crash() -> str:
        raise OSError("the disk is gone")

    async def run(agent):
        options = {"hooks": DriftlineHooks(published.corridor()), "max_turns": 2}
        if not streamed:
            return await Runner.run(agent, "Why?", **options)
        return [each async for each in Runner.run_streamed(agent, "Why?", **options).stream_events()]

    with pytest.raises(MaxTurnsExceeded):
        await run(looping())
    try:
        await run(scripted("operator", [call("crash")], tools=[crash]))
    except UserError:
        expert = scripted("expert", [assistant_message("A full disk.")])
        await run(scripted("triage", [call("transfer_to_expert")], handoffs=[expert]))
    assert published.endings == [("step_limit", "MaxTurnsExceeded"), ("error", "UserError")]
    assert len(published.ended) == 3


async def test_a_pause_for_approval_is_no_failure(published):
    @function_tool(needs_approval=True)
    def refund() -> str:
        return "done"

    agent = scripted("clerk", [call("refund")], [assistant_message("Refunded.")], tools=[refund])
    hooks = DriftlineHooks(published.corridor())
    paused = await Runner.run(agent, "Refund it", hooks=hooks)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    await Runner.run(agent, state, hooks=hooks)
    assert (published.calls, published.endings) == ([("start", "refund"), ("end", "refund")], [])


async def test_an_operators_halt_stops_the_next_model_call(published):
    hooks = DriftlineHooks(published.corridor())

    @function_tool
    def work() -> None:
        published.stop(hooks.latest)

    agent = scripted("operator", [call("work")], [assistant_message("Done.")], tools=[work])
    with pytest.raises(RunHalted, match="Too costly"):
        await Runner.run(agent, "Why?", hooks=hooks)
    assert (len(agent.model.calls), len(published.ended), published.endings) == (1, 1, [])


async def test_the_belief_model_is_read(published):
    hooks = DriftlineHooks(published.corridor())
    said = Belief(claim="Full disk", evidence_ids=["df"], stance="support", confidence=0.7)
    agent = scripted("analyst", [assistant_message(said.model_dump_json())], output_type=Belief)
    assert (await Runner.run(agent, "Why?", hooks=hooks)).final_output == said
    assert hooks.latest.summary().confidence == 0.7


async def test_an_agent_used_as_a_tool_is_part_of_the_run(published):
    hooks = DriftlineHooks(published.corridor())
    expert = scripted("expert", [assistant_message("A full disk.")]).as_tool("ask", "Asks.", hooks=hooks)
    lead = scripted("lead", [call("ask", input="Why?")], [assistant_message("Done.")], tools=[expert])
    await Runner.run(lead, "Why?", hooks=hooks)
    assert [turn[:2] for turn in published.outline] == [("expert", None), ("lead", "ask"), ("lead", None)]
    assert published.ended == [hooks.latest.id]


async def test_one_hook_keeps_concurrent_runs_apart_and_forgets_them(published):
    hooks = DriftlineHooks(published.corridor(on_loop="halt"))
    runs = [
        Runner.run(looping(polls), "Why?", hooks=hooks, max_turns=most)
        for polls, most in [(8, 9), (3, 9), (8, 2)]
    ]
    outcomes = [type(each).__name__ for each in await asyncio.gather(*runs, return_exceptions=True)]
    assert outcomes == [RunHalted.__name__, "RunResult", MaxTurnsExceeded.__name__]
    assert len({turn["run_id"] for turn in published.turns}) == 3
    del runs
    await asyncio.sleep(0)
    gc.collect()
    assert not hooks._runs


async def test_a_fault_in_the_observer_leaves_the_agent_alone(published, broken_fold):
    hooks = DriftlineHooks(published.corridor(on_loop="halt"))
    assert (await Runner.run(looping(), "Why?", hooks=hooks)).final_output == "No idea."
    assert hooks.latest.errors == 10


def test_example(run_example):
    printed, summary = run_example("openai_agents_hooks")
    assert "4 model calls" in printed
    assert (summary["turns"], summary["findings"][0]["kind"]) == (4, "loop")
