"""An agent polls an empty log, and is halted. Needs the "openai-agents" extra and no API key."""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, function_call

from driftline import AsyncClient, ResonanceCorridor, RunHalted
from driftline.sdk.openai_agents import DriftlineHooks

set_tracing_disabled(True)


@function_tool
def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    return "empty"


async def main() -> None:
    model = ScriptedModel([function_call("tail_log", {"job": 7}, call_id=f"call-{n}")] for n in range(10))
    agent = Agent("operator", model=model, tools=[tail_log])
    async with AsyncClient(system="example") as client:
        hooks = DriftlineHooks(ResonanceCorridor(on_loop="halt", client=client))
        try:
            await Runner.run(agent, "Why is job 7 stuck?", hooks=hooks)
        except RunHalted as halt:
            print(f"{halt}\n{len(model.calls)} model calls were made.")


asyncio.run(main())
