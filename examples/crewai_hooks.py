"""A crew polls an empty log, and is halted. Needs the "crewai" extra and no API key."""

import os

# CrewAI reads these when it is imported.
os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", OTEL_SDK_DISABLED="true")
os.environ.update(CREWAI_DISABLE_VERSION_CHECK="true")

from typing import Any

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from driftline import Client, ResonanceCorridor, RunHalted
from driftline.sdk.crewai import watch_crew


class ScriptedModel(BaseLLM):
    calls: int = 0

    def call(self, *args: Any, **options: Any) -> str:
        self.calls += 1
        return 'Thought: One more look.\nAction: tail_log\nAction Input: {"job": 7}'

    def supports_function_calling(self) -> bool:
        return False


@tool("tail_log")
def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    return "empty"


model = ScriptedModel(model="scripted")
operator = Agent(role="operator", goal="Keep jobs running", backstory="On call", llm=model, tools=[tail_log])
task = Task(description="Why is job 7 stuck?", expected_output="The cause", agent=operator)
crew = Crew(agents=[operator], tasks=[task])

with Client(system="example") as client:
    try:
        with watch_crew(ResonanceCorridor(on_loop="halt", client=client)):
            crew.kickoff()
    except RunHalted as halt:
        print(f"{halt}\n{model.calls} model calls were made.")
