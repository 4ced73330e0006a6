"""A LangGraph agent polls an empty log, and is halted. Needs the "langgraph" extra and no API key."""

import os
from collections.abc import Sequence
from itertools import count
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from driftline import Client, ResonanceCorridor, RunHalted
from driftline.sdk.langgraph import DriftlineCallback

os.environ["LANGSMITH_TRACING"] = "false"


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self


def poll(number: int) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": "tail_log", "args": {"job": 7}, "id": f"call-{number}"}])


@tool
def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    return "empty"


model_calls = count()
agent = create_agent(ScriptedModel(messages=map(poll, model_calls)), [tail_log], name="operator")

with Client(system="example") as client:
    callback = DriftlineCallback(ResonanceCorridor(on_loop="halt", client=client))
    try:
        agent.invoke(
            {"messages": [{"role": "user", "content": "Why is job 7 stuck?"}]}, {"callbacks": [callback]}
        )
    except RunHalted as halt:
        print(f"{halt}\n{next(model_calls)} model calls were made.")
