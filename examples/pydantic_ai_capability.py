"""An agent polls an empty log, and is halted. Needs the "pydantic-ai" extra and no API key."""

from itertools import count

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from driftline import Client, ResonanceCorridor, RunHalted
from driftline.sdk.pydantic_ai import DriftlineCapability

model_calls = count()


def poll(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    return ModelResponse([ToolCallPart("tail_log", {"job": 7}, f"call-{next(model_calls)}")])


def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    return "empty"


with Client(system="example") as client:
    capability = DriftlineCapability(ResonanceCorridor(on_loop="halt", client=client))
    agent = Agent(FunctionModel(poll), name="operator", tools=[tail_log], capabilities=[capability])
    try:
        agent.run_sync("Why is job 7 stuck?")
    except RunHalted as halt:
        print(f"{halt}\n{next(model_calls)} model calls were made.")
