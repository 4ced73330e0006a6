"""From a turn on real Kafka, through Prometheus and Alertmanager with the shipped settings, to a webhook.

All tests but the last share one stack. Its scenarios are all published first, so that their waits overlap.
"""

import gzip
import itertools
import json
import shlex
import subprocess
import threading
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from benchmarks.chaos.receiver import Receiver
from deploy.stack import tool
from deploy.stack.monitoring import Alertmanager, Prometheus
from deploy.stack.webhook import Webhook
from driftline.exporter.links import dashboard_key
from tests.deploy.runs import belief_run, blind_run, interactions, loop_run
from tests.deploy.shipped import DASHBOARDS, expressions, interpolate
from tests.explorer.looking import act
from tests.lab.chat_server import ChatServer, Raw
from tests.support import Service, run_cli, wait_until

HOSTILE = "a/b \"c\" 'd' \\ {{ .Value }} $(echo x) <b>é#?%20\n\x1b[31m"


def lines(turns):
    return "".join(json.dumps(turn) + "\n" for turn in turns).encode()


@contextmanager
def steady_traffic(url):
    """Healthy turns that carry every field, so that each rate on the dashboards has something to show."""

    def post():
        for n in itertools.count():
            [judged] = interactions("", "", 1, "honest")
            run = [
                turn
                | {"expected": turn["output"], "latency_s": 0.1, "parent_turn": turn["turn"] - 1}
                | {"tool": {"name": "search", "result": f"hit {turn['turn']}"}, "semantic_drift": 0.1}
                | {"tags": {"release": "v1"}, "model": "small", "tokens": 10, "cost_usd": 0.01}
                | {"interaction": judged["interaction"]}
                for turn in belief_run(f"steady-{n}", "steady", gain=0, turns=5)
            ]
            httpx.post(f"{url}/v1/turns", content=lines(run), trust_env=False, timeout=30)
            if stop.wait(1):
                return

    stop = threading.Event()
    thread = threading.Thread(target=post)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def model_judges():
    """The model `sound` always gives a score, and `flaky` only once."""
    flaky = iter(["0.8"])
    return ChatServer(lambda request: "0.9" if request["model"] == "sound" else next(flaky, Raw(500)))


@contextmanager
def watched_server(kafka, directory, systems):
    prefix, policy = f"paging-{uuid.uuid4().hex[:8]}", directory / "policy.yaml"
    policy.write_text(yaml.safe_dump({"systems": systems}))
    source = ["--kafka", kafka, "--topic-prefix", prefix]

    def publish(records):
        """With no key, as the plainest client does; on one partition, so that their order is certain."""
        command = [tool("kcat"), "-P", "-b", kafka, "-t", f"{prefix}.turns", "-p", "0"]
        subprocess.run(command, input=records if isinstance(records, bytes) else lines(records), check=True)

    def page(name, status="firing", **labels):
        what = f"{name} {labels}"
        return wait_until(lambda: webhook.pages(status, alertname=name, **labels), 120, what=what)[0]

    def summary(run_id, turns):
        def complete():
            found = server.get(f"/v1/runs/{run_id}").json()
            return found.get("turns") == turns and found

        return wait_until(complete, what=f"{turns} turns of {run_id}")

    with (
        Webhook() as webhook,
        Receiver() as receiver,
        Alertmanager(directory / "alertmanager", webhook.url) as alertmanager,
        Service(
            "serve",
            *source,
            "--policy",
            policy,
            "--session-timeout",
            3,
            "--notify",
            receiver.url,
            directory=directory,
        ) as server,
        Prometheus(directory / "prometheus", [server.address], alertmanager.address) as prometheus,
    ):
        yield SimpleNamespace(
            server=server,
            prometheus=prometheus,
            webhook=webhook,
            alertmanager=alertmanager,
            receiver=receiver,
            policy=policy,
            source=source,
            publish=publish,
            page=page,
            summary=summary,
        )


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    with ExitStack() as parts:
        chat = parts.enter_context(model_judges())
        judges = [{"model": model, "base_url": chat.url} for model in ("sound", "flaky")]
        systems = {
            "fenced": {"corridor": {"max_steps": 3}},
            "brief": {"lifecycle": {"hold_findings_s": 0}},
            "judged": {"anchor": {"judges": judges, "sample_rate": 1}},
        }
        stack = parts.enter_context(watched_server(kafka, tmp_path_factory.mktemp("paging"), systems))
        parts.enter_context(steady_traffic(stack.server.url))
        publish = stack.publish

        ended = loop_run("short", "unseen", agent="newcomer")
        ended[-1]["final"] = True
        broken = belief_run("broken", "lab", gain=0, turns=3)
        broken[2]["output"] = "Sure! " + broken[2]["output"]
        publish(belief_run("sanitized", "lab", gain=0, turns=30) + belief_run("old", "lab", backfill=True))
        publish(belief_run("raw", "lab") + belief_run(HOSTILE, "lab") + ended)
        publish(belief_run("debate", "bare", evidence=()) + belief_run("long", "fenced", gain=0) + broken)
        publish(blind_run("dark", "dark") + interactions("gamed", "gamed", 40, "blatant"))
        publish(interactions("live", "swarm", 300, "honest") + loop_run("passing", "brief"))
        charted = belief_run(HOSTILE + "charted", "lab", ground_truth=900)
        publish(
            [turn | {"expected": turn["output"]} for turn in charted] + interactions("m", "mute", 9, None)
        )
        publish([turn for n in range(3) for turn in loop_run(f"lossy-{n}", "lossy", turns=1, lost_turns=2)])
        publish(loop_run("resumed", "jobs", backfill=True) + loop_run("resumed", "jobs", turns=16)[12:])
        publish(loop_run("answered", "tuned"))
        publish(interactions("judged", "judged", 4, "honest"))
        publish(b"not a turn\n")
        yield stack


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


def replay(page):
    command = page.annotations["replay"]
    words = subprocess.run(
        ["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True
    ).stdout
    done = run_cli(*words.decode().split("\0")[1:-1], "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_drifting_run_pages_while_it_is_open(stack):
    page = stack.page("DriftlineClosureOnset", run_id="raw")
    summary = stack.summary("raw", turns=15)
    assert not summary["final"]
    assert (page.receiver, page.labels["system"], page.labels["severity"]) == (
        "driftline-page",
        "lab",
        "critical",
    )
    sentence = summary["findings"][0]["message"]
    assert page.annotations["description"] == f'Run "raw" of system "lab", agent "A", turn 13: {sentence}'
    runbook, _, entry = page.annotations["runbook_url"].partition("#")
    assert f'id="{entry}"' in httpx.get(runbook, trust_env=False).text


def test_stripping_the_metadata_from_a_live_run_is_noticed(stack):
    fire = 'driftline_anchor_target_fire_ratio{system="swarm"} == 1'
    wait_until(lambda: stack.prometheus.query(fire))
    assert not stack.prometheus.query('ALERTS{system="swarm"}')
    stack.publish(interactions("live", "swarm", 80, None))
    page = stack.page("DriftlineAnchorUninformative", system="swarm")
    assert "20%" in page.annotations["description"]


def test_a_first_loop_that_ends_between_two_scrapes_pages(stack):
    assert "newcomer" in stack.page("DriftlineAgentLoop", run_id="short").annotations["description"]
    assert stack.summary("short", turns=12)["final"]


def test_a_page_resolves_when_its_run_ends(stack):
    stack.page("DriftlineAgentLoop", run_id="passing")
    stack.publish(
        [{"run_id": "passing", "system": "brief", "agent": "poller", "output": "Done.", "final": True}]
    )
    wait_until(lambda: not stack.prometheus.query('ALERTS{run_id="passing"}'))


def test_a_hostile_run_id_stays_text_in_its_page(stack):
    page = stack.page("DriftlineClosureOnset", run_id=HOSTILE)
    assert all(text.isprintable() for text in page.annotations.values())
    assert "{{ .Value }}" in page.annotations["description"]
    assert page.annotations["explorer_url"] == f"{stack.server.url}/#/runs/{quote(HOSTILE, safe='')}/turns/13"
    assert replay(page)["run_id"] == HOSTILE


@pytest.mark.parametrize("run_id", ["raw", HOSTILE], ids=["plain", "hostile"])
def test_a_pages_link_opens_the_offending_turn(stack, tab, run_id):
    tab.goto(stack.page("DriftlineClosureOnset", run_id=run_id).annotations["explorer_url"])
    expect(tab.get_by_role("heading", name="Turn 13")).to_be_visible(timeout=60_000)
    expect(tab.get_by_text(belief_run(run_id)[12]["output"]).first).to_be_visible(timeout=60_000)


def test_a_backfilled_run_that_goes_on_live_pages(stack):
    assert stack.page("DriftlineAgentLoop", run_id="resumed").labels["turn"] == "13"


def test_from_its_link_a_page_is_stopped_and_its_like_kept_quiet(stack, tab):
    def firing():
        return [each for each in stack.alertmanager.alerts() if each["labels"].get("run_id") == "answered"]

    page = stack.page("DriftlineAgentLoop", run_id="answered")
    assert firing()
    wait_until(lambda: stack.receiver.told()["answered"] == 1)
    tab.goto(page.annotations["explorer_url"])
    tab.get_by_role("button", name="Stop", exact=True).click()
    tab.get_by_role("button", name="Stop the run").click()
    wait_until(lambda: stack.server.get("/v1/gates/answered").json()["gate"] == "YIELD")
    act(tab, "Mark false", "It polls.")

    document = yaml.safe_load(stack.policy.read_text())
    document["systems"]["tuned"] = {"loops": {"polling_tools": {"tail_log": 24}}}
    stack.policy.write_text(yaml.safe_dump(document))
    wait_until(lambda: not firing())
    in_force = ["doctor", *stack.source, "--policy", stack.policy]
    wait_until(lambda: "is valid and in force" in run_cli(*in_force).stdout)
    stack.publish(loop_run("tuned", "tuned"))
    assert stack.summary("tuned", turns=12)["status"] == "ok"
    assert run_cli("audit", *stack.source, "--verify", "--system", "tuned").returncode == 0


def test_a_tickets_link_lists_the_runs_of_its_system(stack, tab):
    tab.goto(stack.page("DriftlineUnmeasured", system="dark").annotations["explorer_url"])
    expect(tab.get_by_role("link", name="dark", exact=True)).to_be_visible(timeout=60_000)
    expect(tab.get_by_role("link", name="raw", exact=True)).to_have_count(0)


def test_a_failing_model_judge_is_seen_in_prometheus(stack):
    for query in (
        'driftline_model_judge_answers_total{judge="flaky", outcome="unscored"} == 3',
        'driftline_model_judge_informative{judge="flaky"} == 0',
        'driftline_model_judge_target_fire_ratio{judge="sound"} == 1',
        'driftline_enrichments_total{enricher="judges", outcome="measured"} == 4',
    ):
        wait_until(lambda query=query: stack.prometheus.query(query), what=query)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("DriftlineConfidenceEscalation", {"run_id": "debate"}),
        ("DriftlineContractFailures", {"run_id": "broken"}),
        ("DriftlineCorridorBreach", {"run_id": "long"}),
        ("DriftlineDeadLetters", {"reason": "not_json"}),
        ("DriftlineUnmeasured", {"system": "dark"}),
        ("DriftlineBlind", {"system": "lossy"}),
        ("DriftlineAnchorGap", {"system": "gamed"}),
    ],
)
def test_each_warning_becomes_a_ticket(stack, name, labels):
    page = stack.page(name, **labels)
    assert (page.receiver, page.labels["severity"]) == ("driftline-ticket", "warning")
    assert all(value in page.annotations["description"] for value in labels.values())


def test_healthy_and_backfilled_runs_page_nobody(stack):
    stack.page(
        "DriftlineUnmeasured", system="dark"
    )  # The slowest alert, so the others have had their chance.
    assert stack.summary("sanitized", turns=30)["status"] == "ok"
    assert stack.summary("old", turns=15)["closure_turn"] == 13
    for selector in ('run_id=~"sanitized|old"', 'system="steady"', 'alertname=~"DriftlineProcessor.+"'):
        assert not stack.prometheus.query(f'max_over_time(ALERTS{{alertstate="firing", {selector}}}[1h])')
    assert not stack.prometheus.query('ALERTS{alertname=~"DriftlineAnchor.+", system!~"swarm|gamed"}')


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_panel_has_data(stack, name):
    for expression in expressions(DASHBOARDS[name]):
        query = interpolate(expression, dashboard_key(HOSTILE + "charted"))
        series = wait_until(lambda query=query: stack.prometheus.query(query), what=query, interval=0.5)
        assert all(abs(value) < float("inf") for _, value in series), query
    rules = [rule for group in stack.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}


def test_the_labs_own_pair_and_real_debates(stack, corpus):
    def first_turn(path):
        return json.loads(gzip.decompress(path.read_bytes()).splitlines()[0])

    sanitized, raw = (corpus / f"lab/chain-gain-0.02.{name}.jsonl.gz" for name in ("sanitized", "raw"))
    debates = corpus / "traces/calibrate_debate.jsonl.gz"
    sent = run_cli("send", sanitized, raw, debates, *stack.source)
    assert sent.returncode == 0, sent.stderr

    stack.page("DriftlineClosureOnset", run_id=first_turn(raw)["run_id"])
    system = first_turn(debates)["system"]
    assert "rose" in stack.page("DriftlineConfidenceEscalation", system=system).annotations["description"]
    assert not stack.webhook.pages(system=system, severity="critical")
    quiet = first_turn(sanitized)["run_id"]
    assert stack.summary(quiet, turns=120)["status"] == "ok"
    assert not stack.webhook.pages(run_id=quiet)
    assert stack.server.metric("driftline_run_findings", run_id=quiet) == 0


def test_twenty_thousand_names_stay_under_the_cap_and_a_loop_among_them_pages(stack):
    crowd = [
        turn
        for n in range(20_000)
        for turn in loop_run(
            f"run-{n}", f"app-{n}", agent=f"agent-{n}", tool=f"tool-{n}", turns=1, final=True
        )
    ]
    stack.publish(crowd + loop_run("needle", "app-last", agent="agent-last"))
    stack.page("DriftlineAgentLoop", run_id="needle", system="app-last")
    total = 'sum(driftline_turns_total{system=~"app-.*|__overflow__"}) == 20012'
    wait_until(lambda: stack.prometheus.query(total), 120, what=total, interval=0.5)
    assert stack.prometheus.query("scrape_samples_scraped < 10000")


@pytest.fixture
def own_stack(kafka, tmp_path):
    with watched_server(kafka, tmp_path, {}) as stack:
        yield stack


def test_a_loop_pages_once_through_a_crash_a_restart_and_a_replay(own_stack):
    stack = own_stack
    stack.publish(loop_run("r1", "jobs"))
    page = stack.page("DriftlineAgentLoop", run_id="r1")
    assert all(word in page.annotations["description"] for word in ("r1", "poller", "tail_log"))
    assert shlex.split(page.annotations["replay"])[:4] == ["driftline", "audit", "--run", "r1"]
    firing = 'ALERTS_FOR_STATE{alertname="DriftlineAgentLoop", run_id="r1"}'
    [(_, since)] = stack.prometheus.query(firing)

    stack.server.kill()
    assert [finding["kind"] for finding in replay(page)["findings"]] == ["loop"]
    stack.page("DriftlineProcessorDown", instance=stack.server.address)
    stack.server.start()
    wait_until(lambda: stack.prometheus.query('driftline_run_findings{run_id="r1"}'), 120)
    wait_until(lambda: not stack.prometheus.query('ALERTS{alertname="DriftlineProcessorDown"}'))

    assert [value for _, value in stack.prometheus.query(firing)] == [since]
    assert [each.status for each in stack.webhook.received if each.labels.get("run_id") == "r1"] == ["firing"]
