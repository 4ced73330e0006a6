"""The shipped rules and dashboards, as data."""

import json
import re

import yaml

from deploy.stack.tools import ROOT

RULE_FILES = sorted((ROOT / "deploy/prometheus/rules").glob("*.yml"))
RULES = [
    rule
    for path in RULE_FILES
    for group in yaml.safe_load(path.read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = [rule for rule in RULES if "alert" in rule]
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))
}


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def expressions(dashboard):
    return [target["expr"] for panel in panels(dashboard) for target in panel["targets"]]


def interpolate(expression, run_key="r"):
    """As Grafana would, with All selected. It escapes no double quote."""
    values = {"__rate_interval": "1m", "job": ".+", "instance": ".+", "system": ".+", "run_key": run_key}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], expression)
