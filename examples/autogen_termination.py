"""Two agents agree their way into certainty, and are halted. Needs the "autogen" extra and no API key."""

import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

from driftline import AsyncClient, ResonanceCorridor
from driftline.sdk.autogen import DriftlineTermination


async def main() -> None:
    beliefs = [
        {"claim": "The cache is cold", "confidence": round(0.4 + step * 0.03, 2)} for step in range(20)
    ]
    model = ReplayChatCompletionClient([json.dumps(belief) for belief in beliefs])
    async with AsyncClient(system="example") as client:
        termination = DriftlineTermination(ResonanceCorridor(on_closure="halt", client=client))
        team = RoundRobinGroupChat(
            [AssistantAgent("analyst", model), AssistantAgent("critic", model)],
            termination_condition=termination | MaxMessageTermination(20),
        )
        result = await team.run(task="Why is checkout slow?")
    print(f"{result.stop_reason}\n{len(model.create_calls)} model calls were made.")


asyncio.run(main())
