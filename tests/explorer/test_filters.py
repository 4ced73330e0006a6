"""One table of queries, put to the API, the live page and a report."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.explorer.looking import report_of
from tests.explorer.runs import looping, send, steady, unreadable

CROWD = [{"run_id": "crowd", "agent": f"a-rather-long-name-of-agent-{n}"} for n in range(120)]
RUNS = [
    turn | {"system": "filtered", "model": "sieve"} | own
    for turns, own in [
        (steady("Straße/1", 2, experiment="e", condition="raw"), {"tags": {"release": "v2", "user": "a:b"}}),
        (looping("100%_x"), {"tags": {"release": "v2"}, "agent": "critic"}),
        (unreadable("a\0b"), {"tags": {"release": "v21"}, "system": "filtered too"}),
        (CROWD, {"output": "Hello.", "input": "Who is there?", "belief": {"confidence": 0.5}}),
    ]
    for turn in turns
]
QUERIES = [
    ({"q": "STRASSE"}, {"Straße/1"}),
    ({"q": "straße"}, {"Straße/1"}),
    ({"q": "critic loop"}, {"100%_x"}),
    ({"q": "%_"}, {"100%_x"}),
    ({"q": "' OR 1=1 --"}, set()),
    ({"q": "\0b"}, {"a\0b"}),
    ({"q": "agent-110"}, {"crowd"}),
    ({"q": "v21"}, {"a\0b"}),
    ({"system": "filtered"}, {"Straße/1", "100%_x", "crowd"}),
    ({"kind": "loop"}, {"100%_x"}),
    ({"kind": "closure"}, set()),
    ({"status": "unmeasured"}, {"a\0b"}),
    ({"experiment": "e", "condition": "raw"}, {"Straße/1"}),
    ({"condition": "sanitized"}, set()),
    ({"tag": "release:v2"}, {"Straße/1", "100%_x"}),
    ({"tag": ["release:v2", "user:a:b"]}, {"Straße/1"}),
    ({"tag": ["release:v2", "release:v21"]}, set()),
    ({"tag": "release:v2", "status": "alerting"}, {"100%_x"}),
]


def asking(query):
    """The model's name keeps other tests' runs out of the answer."""
    return urlencode(query | {"q": f"sieve {query.get('q', '')}"}, doseq=True)


@pytest.fixture(scope="module", autouse=True)
def _sent(server):
    send(server, RUNS)


@pytest.mark.parametrize(("query", "found"), [*QUERIES, ({"phase": "ended"}, set())])
def test_the_api(server, query, found):
    assert {run["run_id"] for run in server.get(f"/v1/runs?{asking(query)}").json()["runs"]} == found


def test_a_report(page, tmp_path):
    url = report_of(RUNS, tmp_path)
    for query, found in QUERIES:
        page.goto(f"{url}#/?{asking(query)}")
        expect(page.get_by_label("Search runs")).to_have_value(f"sieve {query.get('q', '')}")
        expect(page.locator("[aria-busy=false] .run-link")).to_have_count(len(found))
        assert set(page.locator(".run-link").all_text_contents()) == found, query


def test_a_tag_narrows_the_list_until_it_is_removed(page, server):
    page.goto(f"{server.url}/#/?q=sieve")
    page.get_by_role("link", name="release:v2", exact=True).first.click()
    expect(page.get_by_test_id("run-row")).to_have_count(2)
    page.get_by_role("link", name="user:a:b").click()
    expect(page.get_by_test_id("run-row")).to_have_count(1)
    page.get_by_label("Remove the filter user:a:b").click()
    expect(page.get_by_test_id("run-row")).to_have_count(2)
