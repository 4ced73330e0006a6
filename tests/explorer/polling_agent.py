"""A LangGraph agent that polls an empty log, for the journey's test. It runs in the frameworks' environment.

For each line `URL RUN_ID CALLS` on its input, it plays a run and prints how that ended.
"""

import sys
import time

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from driftline import Client, ResonanceCorridor, RunHalted
from driftline.sdk.langgraph import DriftlineCallback


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def replies(calls):
    for number in range(calls):
        yield AIMessage("", tool_calls=[{"name": "tail_log", "args": {"job": 7}, "id": f"call-{number}"}])
    yield AIMessage("The log of job 7 is still empty.")


@tool
def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    time.sleep(0.1)
    return "empty"


for line in sys.stdin:
    url, run_id, calls = line.split()
    with Client(url, system="jobs", obey_halts=True) as client:
        agent = create_agent(ScriptedModel(messages=replies(int(calls))), [tail_log], name="operator")
        watch = ResonanceCorridor(client=client).watch(run_id)
        config = {"callbacks": [DriftlineCallback(watch)]}
        try:
            agent.invoke(
                {"messages": [("user", "Why is job 7 stuck?")]}, config | {"recursion_limit": 10_000}
            )
            watch.end()
            print("finished", flush=True)
        except RunHalted as halt:
            print(f"halted: {halt}", flush=True)
