"""Span exports of real agents. The expected values were read from the span trees."""

import pytest

from benchmarks.folding import replay_histories
from driftline.events.policy import Policy
from driftline.formats.reader import read_turns

EXPECTED = {
    "agent-prism.smol_deep_research_agent": (
        "tavily-quotient-agent",
        [None, None, None, "web_search", "final_answer", None],
        25_074,
    ),
    "agentevals.helm_3": ("helm_agent", ["helm_list_releases", None], 1941 + 2909),
    "agentevals.tempo_export_with_batches": ("helm_agent", ["helm_list_releases", None], 2269 + 2508),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_agents_turns_calls_and_tokens(corpus, name):
    problems = []
    (history,) = replay_histories(
        read_turns(str(corpus / "otlp" / f"{name}.json"), problems.append), Policy()
    )
    agent, tools, tokens = EXPECTED[name]
    summary = history.summary
    assert [step.turn.tool and step.turn.tool.name for step in history.steps] == tools
    assert (summary.agents, summary.tokens, summary.coverage) == ([agent], tokens, 1)
    assert (summary.status, summary.final, summary.late, problems) == ("ok", True, 0, [])
