"""From a page to a tuned policy, with nothing but `serve --notify`, a LangGraph agent and a phone."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.chaos.receiver import Receiver
from driftline import KafkaSettings, load_policy
from tests.explorer.looking import act, expect_turn, fits_the_screen
from tests.frameworks.environments import Environment
from tests.support import run_cli, wait_until
from tests.support.harness import Where, summary_when


@pytest.fixture(params=["embedded", "kafka"])
def where(request, tmp_path, prefix):
    if request.param == "embedded":
        return Where(tmp_path / "data")
    return Where(KafkaSettings(request.getfixturevalue("kafka"), prefix))


@pytest.fixture(scope="module")
def agent():
    """Call it with a server, a run's id and its number of calls. It returns what reads how the run ended."""
    frameworks = Environment("agents").build()
    command = [frameworks.python, Path(__file__).with_name("polling_agent.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=frameworks.variables(), **pipes) as process:

        def play(server, run_id, calls):
            print(server.url, run_id, calls, file=process.stdin, flush=True)
            return process.stdout.readline

        yield play
        process.kill()


def test_a_page_leads_to_a_stopped_agent_and_a_policy_that_keeps_the_next_run_quiet(
    where, agent, phone, tmp_path
):
    policy = tmp_path / "policy.yaml"
    policy.write_text("{}\n")
    with Receiver() as receiver, where.serve("--notify", receiver.url, "--policy", policy) as server:
        ending = agent(server, "first", 2000)
        message = wait_until(lambda: receiver.taken)[0].message

        phone.goto(message["explorer_url"])
        expect(phone.get_by_test_id("finding")).to_contain_text(message["finding"]["message"])
        turn = expect_turn(phone, message["finding"]["turn"])
        expect(turn.locator("header")).to_be_in_viewport()
        expect(turn.locator("[data-part=call]")).to_contain_text("tail_log")
        expect(phone.get_by_test_id("asked")).to_contain_text("Why is job 7 stuck?")

        phone.get_by_role("button", name="Stop", exact=True).tap()
        phone.get_by_label("Why stop it?").fill("It is going nowhere")
        phone.get_by_role("button", name="Stop the run").tap()
        assert "It is going nowhere" in ending()
        expect(phone.get_by_test_id("halted")).to_contain_text("It is going nowhere")

        act(phone, "Mark false", "It is meant to poll")
        suggestion = phone.get_by_test_id("suggestion")
        expect(suggestion).to_contain_text(str(policy))
        expect(suggestion.get_by_role("listitem")).to_contain_text(["first: Loop on turn"])
        assert fits_the_screen(phone)
        policy.write_text(suggestion.locator("pre").text_content())
        wait_until(lambda: server.metric("driftline_build_info", policy=load_policy(policy).digest))

        assert agent(server, "second", 10)() == "finished\n"
        second = summary_when(server, "second", final=True)
        assert (second["status"], second["tool_calls"]) == ("ok", 10)
        assert list(receiver.told()) == ["first"]
    # Playwright has this thread's event loop.
    verified = run_cli("audit", *where.options, "--verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
