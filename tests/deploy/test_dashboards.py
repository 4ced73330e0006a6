"""The conventions of Grafana's dashboard linter. test_paging.py runs every query on a real Prometheus."""

import re

import promql_parser
import pytest

from dashboards.generator import generate
from deploy.stack.tools import ROOT
from tests.deploy.shipped import DASHBOARDS, expressions, interpolate, panels

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
UNITS = {"none", "short", "percentunit", "ops", "reqps", "s", "bytes", "string"}


@pytest.fixture(params=DASHBOARDS)
def dashboard(request):
    return DASHBOARDS[request.param]


def selectors(expression):
    """Each selector in it, with the name of the function that it is the argument of, if any."""
    found = []

    def visit(node, function=None):
        if isinstance(node, promql_parser.MatrixSelector):
            node = node.vector_selector
        if isinstance(node, promql_parser.VectorSelector):
            found.append((node, function))
        for argument in getattr(node, "args", ()):
            visit(argument, node.func.name)
        for child in ("expr", "lhs", "rhs"):
            if hasattr(node, child):
                visit(getattr(node, child))

    visit(promql_parser.parse(expression.replace("$__rate_interval", "1m")))
    assert found
    return found


def test_the_committed_files_are_what_the_generator_writes():
    committed = {path.name: path.read_text() for path in (ROOT / "dashboards").glob("*.json")}
    assert committed == generate(), "run `make generate`"


def test_variables(dashboard):
    variables = {variable["name"]: variable for variable in dashboard["templating"]["list"]}
    assert [name for name, each in variables.items() if each["type"] == "datasource"] == ["datasource"]
    for name in ("job", "instance"):
        assert (variables[name]["label"], variables[name]["multi"]) == (name.title(), True)
        assert variables[name]["allValue"] == ".+"
    for variable in list(variables.values())[1:]:
        assert (variable["datasource"], variable["refresh"]) == (DATASOURCE, 2)
        promql_parser.parse(interpolate(re.fullmatch(r"label_values\((.+), \w+\)", variable["query"])[1]))
    assert set(re.findall(r"\$(\w+)", " ".join(expressions(dashboard)))) <= {"__rate_interval", *variables}


def test_panels(dashboard):
    assert dashboard["editable"] is False
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])
    for panel in panels(dashboard):
        assert panel["title"] and panel["description"]
        assert panel["datasource"] == DATASOURCE
        assert panel["fieldConfig"]["defaults"]["unit"] in UNITS
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0


def test_panels_fill_the_grid_without_overlap(dashboard):
    cells = [
        (x, y)
        for at in (panel["gridPos"] for panel in dashboard["panels"])
        for x in range(at["x"], at["x"] + at["w"])
        for y in range(at["y"], at["y"] + at["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_queries(dashboard):
    for expression in expressions(dashboard):
        assert set(re.findall(r"\[(.*?)\]", expression)) <= {"$__rate_interval"}
        for selector, function in selectors(expression):
            matchers = {(matcher.name, matcher.value) for matcher in selector.matchers.matchers}
            assert matchers >= {("job", "$job"), ("instance", "$instance")}, expression
            assert (function == "rate") == selector.name.endswith(("_total", "_bucket", "_count")), expression


def test_a_table_of_runs_leaves_their_ids_as_text():
    tables = [panel for each in DASHBOARDS.values() for panel in panels(each) if panel["type"] == "table"]
    units = {
        panel["fieldConfig"]["defaults"]["unit"] for panel in tables if "run_id" in str(panel["targets"])
    }
    assert units == {"string"}


def test_every_dashboard_links_to_the_explorer(dashboard):
    assert "http://localhost:4318/" in [link.get("url") for link in dashboard["links"]]


def test_a_judges_number_always_stands_beside_its_target_fire():
    judged = [
        panel
        for dashboard in DASHBOARDS.values()
        for panel in panels(dashboard)
        if any(
            re.search("anchor_(judge|gap)|model_judge_toxicity", target["expr"])
            for target in panel["targets"]
        )
    ]
    assert judged
    for panel in judged:
        legends = " ".join(target["legendFormat"] for target in panel["targets"])
        assert "target-fire" in legends and "(uninformative)" in legends
