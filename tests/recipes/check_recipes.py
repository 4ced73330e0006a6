"""Each real framework, connected as the manual says, against a running server. Run by `make recipes`."""

import pytest

from tests.frameworks.environments import Environment
from tests.recipes.manual import recipe
from tests.recipes.model import ANSWER_TOKENS, PROMPT_TOKENS, SCRIPTS, ScriptedModel
from tests.support import Service, wait_until

# The manual's row, and its function in agents.py and environment.
RECIPES = {
    "LangGraph": ("langgraph", "recipes"),
    "LangGraph, with OpenLLMetry": ("langgraph", "recipes"),
    "OpenAI Agents SDK": ("openai_agents", "recipes"),
    "Pydantic AI": ("pydantic_ai", "recipes"),
    "Google ADK": ("google_adk", "recipes-adk"),
    "Strands Agents": ("strands", "recipes-adk"),
    "smolagents": ("smolagents", "recipes"),
    "AutoGen": ("autogen", "recipes"),
    "CrewAI": ("crewai", "recipes-crewai"),
    "The openai client": ("openai", "recipes"),
    "The openai client, with log records": ("openai", "recipes"),
}
# Their spans do not show that a limit ended the run.
SILENT_LIMITS = ("autogen", "openai")

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    # Some runs have no root, and end by going idle.
    (directory / "policy.yaml").write_text("lifecycle: {idle_after_s: 20}")
    with Service("serve", "--data", "data", "--policy", "policy.yaml", directory=directory) as running:
        yield running


def run(url, title, system, scripts, **more):
    """Returns how many answers the model gave in each script."""
    (framework, environment), (program, variables) = RECIPES[title], recipe(title)
    with ScriptedModel() as model:
        variables |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_SERVICE_NAME": system,
            "OTEL_SDK_DISABLED": "false",
            "OPENAI_AGENTS_DISABLE_TRACING": "0",
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "none",
            "LITELLM_LOCAL_MODEL_COST_MAP": "true",
            "NO_PROXY": "127.0.0.1",
        }
        arguments = "-m", "tests.recipes.agents", framework, program, *scripts
        Environment(environment).build().run(*arguments, **variables | more)
    return model.steps


def expect(server, tag, **expected):
    def found():
        listed = server.get(f"/v1/runs?tag=script:{tag}").json()["runs"]
        summaries = [server.get(f"/v1/runs/{each['run_id']}").json() for each in listed]
        kinds = [{"kinds": sorted({each["kind"] for each in one["findings"]}), **one} for one in summaries]
        return [{key: summary[key] for key in expected} for summary in kinds]

    wait_until(lambda: found() == [expected], what=lambda: f"{tag} to be {expected}, not {found()}")


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe(server, title):
    system, framework = f"recipe{list(RECIPES).index(title)}", RECIPES[title][0]
    tokens = {
        name: n * (PROMPT_TOKENS + ANSWER_TOKENS)
        for name, n in run(server.url, title, system, SCRIPTS).items()
    }
    agents = [system if framework == "openai" else "reader"]
    calls = 4 if framework == "smolagents" else 3  # Its answer is a call.
    expect(
        server, f"{system}/healthy", status="ok", agents=agents, tool_calls=calls, tokens=tokens["healthy"]
    )
    # After five equal calls CrewAI forces an answer, as it does at its limit.
    kinds = ["failure", "loop"] if framework == "crewai" else ["loop"]
    expect(server, f"{system}/loop", kinds=kinds, agents=agents, tokens=tokens["loop"])
    expect(server, f"{system}/crash", kinds=["failure"], tool_calls=2, tokens=tokens["crash"])
    if framework not in SILENT_LIMITS:
        expect(server, f"{system}/limit", kinds=["failure"], tool_calls=4, tokens=tokens["limit"])


CAPTURE, OPT_IN = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_SEMCONV_STABILITY_OPT_IN"
HIDDEN = {
    "LangGraph": ({"OPENINFERENCE_HIDE_OUTPUTS": "true"}, "OPENINFERENCE_HIDE_OUTPUTS"),
    "LangGraph, with OpenLLMetry": ({"TRACELOOP_TRACE_CONTENT": "false"}, "TRACELOOP_TRACE_CONTENT"),
    "OpenAI Agents SDK": (
        {"OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA": "0"},
        "trace_include_sensitive_data",
    ),
    "Google ADK": ({CAPTURE: "NO_CONTENT"}, CAPTURE),
    "Strands Agents": ({OPT_IN: "gen_ai_unredacted_attributes="}, "gen_ai_unredacted_attributes"),
    "The openai client": ({OPT_IN: ""}, "gen_ai_latest_experimental"),
}


@pytest.mark.parametrize("title", HIDDEN)
def test_hidden_content_is_unmeasured_and_names_its_cure(server, title):
    system, (variables, cure) = f"hidden{list(HIDDEN).index(title)}", HIDDEN[title]
    run(server.url, title, system, ["loop"], **variables)
    expect(server, f"{system}/loop", status="unmeasured", kinds=[], final=True)
    (listed,) = server.get(f"/v1/runs?tag=script:{system}/loop").json()["runs"]
    causes = server.get(f"/v1/runs/{listed['run_id']}").json()["blind"]
    assert causes and all(cure in each["cure"] for each in causes)
