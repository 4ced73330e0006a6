"""Span exports of real agents. The expected values were read from the span trees."""

import json

import pytest

from driftline.events.policy import Policy
from driftline.formats.options import ReadOptions
from tests.support.files import read_turns
from tests.support.runs import replay_histories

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


def test_what_real_frameworks_exported(corpus):
    folder, wrong = corpus / "cases" / "spans", {}
    for case in map(json.loads, (folder / "index.jsonl").read_text().splitlines()):
        options = ReadOptions(run_from="conversation" if case.get("options") else "trace")
        turns = read_turns(str(folder / case["file"]), lambda _: None, options)
        runs = [history.summary for history in replay_histories(turns, Policy())]
        findings = [finding for run in runs for finding in run.findings]
        expected, kinds = case["expect"], {finding.kind for finding in findings}
        found = {
            "runs": len(runs),
            "tool_calls": sum(run.tool_calls or 0 for run in runs),
            "tokens": sum(run.tokens or 0 for run in runs),
            "pages": any(finding.severity == "critical" for finding in findings),
            "blind": all(run.status == "unmeasured" for run in runs),
            "must": [kind for kind in expected.get("must", []) if kind in kinds],
            "must_not": [kind for kind in expected.get("must_not", []) if kind not in kinds],
            "agents": [
                name for name in expected.get("agents", []) if any(name in run.agents for run in runs)
            ],
        }
        if differing := {key: found[key] for key in expected if found[key] != expected[key]}:
            wrong[case["file"]] = differing
    assert wrong == {}
