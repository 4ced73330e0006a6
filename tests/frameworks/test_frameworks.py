"""Runs each suite, example and type check where the real framework is installed."""

import subprocess
from pathlib import Path

import pytest

from tests.frameworks.environments import ROOT, Environment
from tests.support import Service, wait_until

HERE = Path(__file__).parent
SDK = "services/driftline/sdk"
ENVIRONMENT_OF = {
    "langgraph_callback": "agents",
    "langgraph_nodes": "agents",
    "openai_agents": "agents",
    "autogen": "agents",
    "pydantic_ai": "agents",
    "crewai": "crewai",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Service("serve", "--data", tmp_path_factory.mktemp("data")) as service:
        yield service


@pytest.mark.parametrize("suite", ENVIRONMENT_OF)
def test_hook_on_the_real_framework(suite, tmp_path, server):
    Environment(ENVIRONMENT_OF[suite]).build().run(
        *(
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "--show-capture=no",
            "--disable-warnings",
            "--confcutdir",
            HERE / "suites",
            "-p",
            "no:cacheprovider",
        ),
        *("--basetemp", tmp_path / "suite", HERE / "suites" / f"check_{suite}.py"),
        cwd=tmp_path,
        HOME=str(tmp_path),
        DRIFTLINE_TEST_SERVER=server.url,
    )


@pytest.mark.parametrize("name", ["agents", "crewai"])
def test_hooks_and_examples_pass_strict_typing(name):
    environment = Environment(name).build()
    hooks = {
        "agents": ["langgraph", "openai_agents.py", "autogen.py", "pydantic_ai.py"],
        "crewai": ["crewai.py"],
    }
    examples = [
        path for path in (ROOT / "examples").glob("*.py") if ("crewai" in path.name) == (name == "crewai")
    ]
    environment.run(
        *("-m", "mypy", "--strict", "--config-file=", "--cache-dir", environment.directory / "mypy"),
        # The rest of driftline is checked in the main environment, which has its stubs.
        *("--follow-imports=silent", *(f"{SDK}/{hook}" for hook in hooks[name]), *examples),
        driftline=False,
        MYPYPATH="services",
    )


def test_app_with_stock_tracing_gets_its_finding_while_it_runs(server, tmp_path):
    environment = Environment("agents").build()
    variables = environment.variables(
        driftline=False,
        OTEL_SDK_DISABLED="false",
        OTEL_EXPORTER_OTLP_ENDPOINT=server.url,
        OTEL_BSP_SCHEDULE_DELAY="200",
    )
    command = [environment.python, ROOT / "examples" / "otel_langgraph.py"]
    log = tmp_path / "app.log"
    with log.open("w") as errors:
        app = subprocess.Popen(
            command, env=variables, cwd=tmp_path, stdout=subprocess.PIPE, stderr=errors, text=True
        )
    with app:
        try:
            trace = app.stdout.readline().split()[-1:]
            assert trace, log.read_text()
            summary = wait_until(
                lambda: (run := server.get(f"/v1/runs/{trace[0]}").json()).get("findings") and run,
                what=lambda: f"a finding in {server.get('/v1/runs').text}\n{log.read_text()}",
            )
            assert app.poll() is None, "the finding came only after the app had ended"
        finally:
            app.kill()
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["agent"], finding["system"]) == ("loop", "operator", "otel-example")
    assert "tail_log" in finding["message"]
    assert summary["agents"] == ["operator"]
    assert summary["tool_calls"] >= 4
    assert not summary["final"]
