import re
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import yaml

from deploy.stack import tool
from deploy.stack.monitoring import Alertmanager
from deploy.stack.tools import ROOT
from deploy.stack.webhook import Webhook
from driftline.exporter.catalog import METRICS, with_current_table
from driftline.exporter.runbook import runbook_html
from tests.deploy.shipped import ALERTS, DASHBOARDS, RULES, expressions
from tests.support import wait_until

RULE_TESTS = sorted((ROOT / "deploy/prometheus/tests").glob("*.yml"))
ALERT_NAMES = {rule["alert"] for rule in ALERTS}


def run(name, *args):
    done = subprocess.run([tool(name), *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_promtool_accepts_the_configuration_and_passes_the_rule_tests():
    run("promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml")
    run("promtool", "test", "rules", *RULE_TESTS)


def test_every_alert_is_tested_both_firing_and_quiet():
    cases = {
        (case["alertname"], bool(case.get("exp_alerts")))
        for path in RULE_TESTS
        for test in yaml.safe_load(path.read_text())["tests"]
        for case in test["alert_rule_test"]
    }
    assert cases == {(name, firing) for name in ALERT_NAMES for firing in (True, False)}


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_an_alert_explains_itself_and_links_to_its_runbook_entry(rule):
    notes = rule["annotations"]
    assert notes["summary"].endswith(".") and "{{" not in notes["summary"]
    assert notes["description"] and rule["labels"]["severity"]
    assert notes["runbook_url"].endswith(f"/runbook#{rule['alert'].lower()}")
    assert f'<h2 id="{rule["alert"].lower()}">' in runbook_html()


def test_the_manual_lists_exactly_the_alerts_and_metrics():
    page = (ROOT / "docs/monitoring.md").read_text()
    assert page == with_current_table(page), "run `make generate`"
    assert set(re.findall(r"<h2 id=\S+>(\w+)", runbook_html())) == ALERT_NAMES


def test_rules_and_dashboards_read_only_metrics_that_exist():
    declared = {metric.name for metric in METRICS} | {rule.get("record") for rule in RULES}
    queries = [rule["expr"] for rule in RULES] + [
        e for board in DASHBOARDS.values() for e in expressions(board)
    ]
    used = set(re.findall(r"[\w:]*driftline_[\w:]+", " ".join(queries)))
    assert {re.sub("_(bucket|count)$", "", name) for name in used} <= declared


def test_alertmanager_routes_groups_and_inhibits(tmp_path):
    def alert(name, severity, **labels):
        return {"alertname": f"Driftline{name}", "severity": severity, **labels}

    paged = [
        alert("AgentLoop", "critical", system="s", run_id="1"),
        alert("AgentLoop", "critical", system="s", run_id="2"),
        alert("AgentLoop", "critical", system="s", run_id="__overflow__"),
        alert("ProcessorDown", "critical"),
    ]
    ticketed = [
        alert("ContractFailures", "warning", system="s", run_id="1"),
        alert("CorridorBreach", "warning", system="s", run_id="3"),
        alert("CorridorBreach", "warning", system="s", run_id="__overflow__"),
        alert("AnchorUninformative", "warning", system="s"),
        alert("AnchorGap", "warning", system="other"),
        alert("Unmeasured", "warning", system="s"),
        alert("Blind", "warning", system="other"),
    ]
    muted = [
        alert("CorridorBreach", "warning", system="s", run_id="1"),
        alert("Lagging", "warning"),
        alert("Blind", "warning", system="s"),
        alert("AnchorGap", "warning", system="s"),
    ]
    with Webhook() as webhook, Alertmanager(tmp_path, webhook.url) as alertmanager:
        until = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        posted = [{"labels": labels, "endsAt": until} for labels in paged + ticketed + muted]
        httpx.post(f"{alertmanager.url}/api/v2/alerts", json=posted, trust_env=False).raise_for_status()
        wait_until(lambda: all(webhook.pages(**labels) for labels in paged + ticketed))
        held = [each["labels"] for each in alertmanager.alerts() if each["status"]["inhibitedBy"]]
    assert sorted(map(sorted, map(dict.items, held))) == sorted(map(sorted, map(dict.items, muted)))
    assert not any(webhook.pages(**labels) for labels in muted)
    assert {webhook.pages(**labels)[0].receiver for labels in paged} == {"driftline-page"}
    assert {webhook.pages(**labels)[0].receiver for labels in ticketed} == {"driftline-ticket"}

    def notifications(name):
        return len({page.received_at for page in webhook.pages(alertname=name)})

    assert (notifications("DriftlineAgentLoop"), notifications("DriftlineCorridorBreach")) == (3, 1)
