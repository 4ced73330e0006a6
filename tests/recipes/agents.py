"""`python -m tests.recipes.agents FRAMEWORK RECIPE SCRIPT...` runs the recipe's lines, and then an agent."""

import asyncio
import json
import os
import sys
import traceback

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor

MODEL = "gpt-4o-mini"


def read_page(page: int) -> str:
    """Reads a page of the guide.

    Args:
        page: Its number.
    """
    return f"Page {page} covers {'abcdefghij'[page] * 3}."


def langgraph(task, steps):
    from langchain.agents import create_agent

    agent = create_agent(f"openai:{MODEL}", [read_page], name="reader")
    agent.invoke({"messages": [("user", task)]}, {"recursion_limit": 2 * steps})


def openai_agents(task, steps):
    from agents import Agent, Runner, function_tool, set_default_openai_api

    set_default_openai_api("chat_completions")
    Runner.run_sync(Agent("reader", model=MODEL, tools=[function_tool(read_page)]), task, max_turns=steps)


def pydantic_ai(task, steps):
    from pydantic_ai import Agent, UsageLimits

    agent = Agent(f"openai-chat:{MODEL}", name="reader", tools=[read_page])
    agent.run_sync(task, usage_limits=UsageLimits(request_limit=steps))


def google_adk(task, steps):
    from google.adk.agents import Agent, RunConfig
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner

    runner = InMemoryRunner(Agent(name="reader", model=LiteLlm(f"openai/{MODEL}"), tools=[read_page]))
    asyncio.run(runner.run_debug(task, run_config=RunConfig(max_llm_calls=steps), quiet=True))


def strands(task, steps):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    agent = Agent(OpenAIModel(model_id=MODEL), name="reader", tools=[tool(read_page)], callback_handler=None)
    agent(task, limits={"turns": steps})


def smolagents(task, steps):
    from smolagents import OpenAIModel, ToolCallingAgent, tool

    ToolCallingAgent([tool(read_page)], OpenAIModel(MODEL), name="reader", max_steps=steps).run(task)


def autogen(task, steps):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    agent = AssistantAgent("reader", OpenAIChatCompletionClient(model=MODEL), tools=[read_page])
    # Each of the team's turns is a trace of its own.
    asyncio.run(RoundRobinGroupChat([agent], max_turns=3 if "healthy" in task else steps - 2).run(task=task))


def crewai(task, steps):
    from crewai import Agent, Crew, Task
    from crewai.tools import tool

    tools = [tool(read_page)]
    agent = Agent(role="reader", goal="Help.", backstory="None.", llm=MODEL, tools=tools, max_iter=steps)
    Crew(agents=[agent], tasks=[Task(description=task, expected_output="A sentence.", agent=agent)]).kickoff()


def openai(task, steps):
    from openai import OpenAI

    messages = [{"role": "user", "content": task}]
    tools = [{"type": "function", "function": {"name": "read_page"}}]
    with trace.get_tracer("shop").start_as_current_span("POST /chat"):
        for _ in range(steps):
            reply = OpenAI().chat.completions.create(model=MODEL, messages=messages, tools=tools)
            messages.append((message := reply.choices[0].message).model_dump(exclude_none=True))
            if not message.tool_calls:
                return
            for call in message.tool_calls:
                result = read_page(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


class _Tagger(SpanProcessor):
    script = ""

    def on_start(self, span, parent_context=None):
        span.set_attribute("driftline.tag.script", f"{os.environ['OTEL_SERVICE_NAME']}/{self.script}")


if __name__ == "__main__":
    framework, recipe, *scripts = sys.argv[1:]
    exec(recipe, {})
    trace.get_tracer_provider().add_span_processor(tagger := _Tagger())
    for tagger.script in scripts:
        try:
            globals()[framework](
                f"Read the guide. script:{tagger.script}", 4 if tagger.script == "limit" else 8
            )
        except Exception:
            if tagger.script not in ("crash", "limit"):
                raise
            traceback.print_exc()
