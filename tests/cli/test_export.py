import json
import subprocess

import pytest
import yaml

from deploy.stack import tool
from tests.deploy.shipped import DASHBOARDS, RULES
from tests.support.command import invoke


def test_it_writes_files_that_the_real_tools_accept_with_the_users_addresses(tmp_path):
    options = ["--explorer-url", "https://ops.example/drift/", "--job", "agents/driftline"]
    done = invoke(
        "export", tmp_path / "out", *options, env={"DRIFTLINE_RUNBOOK_URL": "https://wiki.example/rb"}
    )
    assert done.returncode == 0, done.stderr
    out = tmp_path / "out"
    files = [path for path in out.rglob("*") if path.is_file()]
    assert sorted(done.stdout.splitlines()) == sorted(map(str, files))
    assert not [path for path in files if "localhost" in path.read_text()]

    subprocess.run([tool("promtool"), "check", "rules", *out.glob("prometheus/rules/*")], check=True)
    subprocess.run([tool("amtool"), "check-config", out / "alertmanager/alertmanager.yml"], check=True)
    groups = yaml.safe_load((out / "prometheus-operator/rules.yaml").read_text())["spec"]["groups"]
    rules = [rule for group in groups for rule in group["rules"]]
    assert len(rules) == len(RULES)
    alerts = {rule.get("alert"): rule for rule in rules}
    notes = alerts["DriftlineAgentLoop"]["annotations"]
    assert notes["explorer_url"].startswith("https://ops.example/drift{{")
    assert notes["runbook_url"] == "https://wiki.example/rb#driftlineagentloop"
    assert 'up{job="agents/driftline"}' in alerts["DriftlineProcessorDown"]["expr"]
    written = {json.loads(path.read_text())["uid"] for path in out.glob("grafana/dashboards/*")}
    assert written == {dashboard["uid"] for dashboard in DASHBOARDS.values()}
    assert "turns" in yaml.safe_load((out / "topics/topics.yaml").read_text())["topics"]


def test_it_keeps_an_edited_file_unless_forced(tmp_path):
    assert invoke("export", tmp_path).exit_code == 0
    routing = tmp_path / "alertmanager/alertmanager.yml"
    routing.write_text("mine")
    assert str(routing) in invoke("export", tmp_path).error
    assert routing.read_text() == "mine"
    assert invoke("export", tmp_path, "--force").exit_code == 0
    assert "inhibit_rules" in routing.read_text()


@pytest.mark.parametrize(
    "option", [("--explorer-url", "ops.example"), ("--runbook-url", 'https://x/"{{'), ("--job", 'a"}')]
)
def test_a_value_that_would_break_the_files_is_refused(tmp_path, option):
    assert len(invoke("export", tmp_path, *option).error.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_directory_that_cannot_be_made_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    done = invoke("export", tmp_path / "file")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert str(tmp_path / "file") in done.stderr
