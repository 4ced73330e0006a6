import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from driftline import Belief, RunHalted
from driftline.sdk.crewai import watch_crew
from tests.sdk.receiver import Receiver


class Scripted(BaseLLM):
    replies: list = []  # noqa: RUF012 - a pydantic field
    native: bool = False
    calls: int = 0

    def call(self, messages, *args, **options):
        self.calls += 1
        counts = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "cached_prompt_tokens": 4}
        self._track_token_usage_internal(counts)
        return self.replies[self.calls - 1]

    def supports_function_calling(self):
        return self.native


@tool("tail_log")
def tail_log(job: int) -> str:
    """Reads a job's log."""
    if job < 0:
        raise OSError("no such job")
    return "empty"


def action(native, name="tail_log", **arguments):
    if native:
        return [
            {
                "id": "call-1",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
        ]
    return f"Thought: Looking.\nAction: {name}\nAction Input: {json.dumps(arguments)}"


def answer(native, text):
    return text if native else f"Thought: I know.\nFinal Answer: {text}"


def crew_of(native=False, **scripts):
    models = [Scripted(model="scripted", replies=replies, native=native) for replies in scripts.values()]
    agents = [
        Agent(role=role, goal="Help", backstory="On call", llm=model, tools=[tail_log])
        for role, model in zip(scripts, models, strict=True)
    ]
    tasks = [Task(description="Why?", expected_output="A cause", agent=agent) for agent in agents]
    return Crew(agents=agents, tasks=tasks), models[0]


def looping(native=False, polls=5):
    """CrewAI itself stops an agent after six identical calls."""
    return crew_of(native, operator=[action(native, job=7)] * polls + [answer(native, "No idea.")])


@pytest.mark.parametrize("native", [False, True])
def test_halt_stops_the_next_model_call(published, native):
    crew, model = looping(native)
    with pytest.raises(RunHalted, match="tail_log"), watch_crew(published.corridor(on_loop="halt")) as watch:
        crew.kickoff()
    assert model.calls == watch.findings[0].turn == len(published.turns) == 4
    assert published.outline[0] == ("operator", "tail_log", False, 10)
    assert published.ended == [watch.id]


async def test_halt_reaches_an_async_caller(published):
    crew, model = looping()
    with pytest.raises(RunHalted), watch_crew(published.corridor(on_loop="halt")) as watch:
        await crew.kickoff_async()
    assert model.calls == watch.findings[0].turn


def test_default_only_observes(published):
    crew, model = looping()
    with watch_crew(published.corridor()) as watch:
        assert crew.kickoff().raw == "No idea."
    assert [finding.kind for finding in watch.findings] == ["loop"]
    assert (model.calls, len(published.turns), watch.errors) == (6, 6, 0)


@pytest.mark.parametrize("native", [False, True])
def test_turns_hold_tools_errors_and_tokens_once(published, native):
    belief = '{"claim": "Full disk", "confidence": 0.7}'
    triage = [
        action(native, job=1),
        action(native, job=-1),
        action(native, "imaginary"),
        answer(native, "Unsure."),
    ]
    crew, _ = crew_of(native, triage=triage, expert=[answer(native, belief)])
    with watch_crew(published.corridor()):
        crew.kickoff()
    assert published.outline == [
        ("triage", "tail_log", False, 10),
        ("triage", "tail_log", True, 10),
        ("triage", "imaginary", True, 10),
        ("triage", None, False, 10),
        ("expert", None, False, 10),
    ]
    first, *_, last = published.turns
    assert (first["task"], first["tool"]["result"], last["output"]) == ("Why?", "empty", belief)


def test_a_provider_client_is_counted_once_and_halted(published):
    message = {"role": "assistant", "content": None, "tool_calls": action(True, job=7)}
    completion = {
        "id": "1",
        "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10},
    }
    with Receiver() as provider:
        provider.script.extend([(200, {"Content-Type": "application/json"}, json.dumps(completion))] * 9)
        model = LLM(model="openai/gpt-4o-mini", base_url=provider.url, api_key="unused")
        agent = Agent(role="operator", goal="Help", backstory="On call", llm=model, tools=[tail_log])
        crew = Crew(agents=[agent], tasks=[Task(description="Why?", expected_output="A cause", agent=agent)])
        with pytest.raises(RunHalted), watch_crew(published.corridor(on_loop="halt")):
            crew.kickoff()
    assert len(provider.requests) == 4
    assert published.outline == [("operator", "tail_log", False, 10)] * 4


def test_crews_in_other_threads_and_after_the_block_are_left_alone(published):
    corridor, together = published.corridor(on_loop="halt"), threading.Barrier(2)
    (stuck, _), (healthy, _), (unwatched, _) = looping(), looping(polls=2), looping()

    def run(crew):
        with watch_crew(corridor):
            together.wait(30)
            return crew.kickoff().raw

    with ThreadPoolExecutor(2) as pool:
        halted, finished = pool.submit(run, stuck), pool.submit(run, healthy)
    assert isinstance(halted.exception(), RunHalted)
    assert finished.result() == "No idea."
    seen = len(published.turns)
    assert unwatched.kickoff().raw == "No idea."
    assert len(published.turns) == seen


def test_a_fault_in_the_observer_leaves_the_crew_alone(published, broken_fold):
    crew, model = looping()
    with watch_crew(published.corridor(on_loop="halt")) as watch:
        crew.kickoff()
    assert (model.calls, watch.errors) == (6, 7)


@pytest.mark.parametrize("native", [False, True])
def test_the_limit_of_steps_and_a_crash_end_the_run_so(published, native):
    for steps in (2, 1):
        crew, _ = crew_of(
            native, operator=[action(native, job=n) for n in range(steps)] + [answer(native, "No idea.")]
        )
        crew.agents[0].max_iter = 2
        with watch_crew(published.corridor()):
            crew.kickoff()
    assert published.calls == [("start", "tail_log"), ("end", "tail_log")] * 3
    assert "On call" in published.turns[0]["context"]
    assert published.turns[0]["tokens"] == {"input": 9, "output": 1, "cache_read": 4, "cache_write": 0}
    with pytest.raises(IndexError), watch_crew(published.corridor()):
        crew_of(native, operator=[])[0].kickoff()
    assert published.endings == [("step_limit", None), ("error", "IndexError")]


def test_an_operators_halt_stops_the_next_model_call(published):
    crew, model = looping()
    with pytest.raises(RunHalted, match="Too costly"), watch_crew(published.corridor()) as watch:
        published.stop(watch)
        crew.kickoff()
    assert (model.calls, published.endings) == (0, [])


def test_the_belief_model_is_read(published):
    said = Belief(claim="Full disk", evidence_ids=["df"], stance="support", confidence=0.7)
    crew, _ = crew_of(analyst=[answer(False, said.model_dump_json())])
    crew.tasks[0].output_pydantic = Belief
    with watch_crew(published.corridor()) as watch:
        assert crew.kickoff().pydantic == said
    assert watch.summary().confidence == 0.7


def test_example(run_example):
    printed, summary = run_example("crewai_hooks")
    assert f"{summary['turns']} model calls" in printed
    assert summary["findings"][0]["kind"] == "loop"
