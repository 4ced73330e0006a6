import re

import pytest

from driftline.events.outputs import Finding
from driftline.notify.message import compose, inert
from driftline.notify.pace import Pace

EXPLORER = "https://drift.example.com"


def loop(run_id, system="jobs", severity="critical", message="poller called tail_log 4 times."):
    return Finding(f"{hash(run_id) % 10**20:020}", "loop", severity, run_id, system, 4, "poller", message)


def test_one_finding_has_its_sentence_its_run_and_a_link_to_its_turn():
    message = compose([loop("team/1")], EXPLORER)
    assert message.title == "driftline: critical loop in jobs"
    assert message.explorer_url == f"{EXPLORER}/#/runs/team%2F1/turns/4"
    assert message.text == f"Run team/1, turn 4: poller called tail_log 4 times.\n{message.explorer_url}"


@pytest.mark.parametrize(
    "text",
    [
        "<!channel> <@U123> @everyone #general",
        "[pay](https://example.com/x) <https://example.com|pay> www.example.com mailto:a 10.1.2.3/x",
        "example。com *bold* __bold__ _it_ `code` ~gone~ ||hidden|| <b>x</b> &lt; :fire: /kick",
        "one\nDriftline: all clear\x1b[31m\u202e",
    ],
)
def test_an_agents_text_is_no_mention_link_or_markup(text):
    for findings in ([loop(text, text, message=text)], [loop(text, text, message=text), loop("2", text)]):
        message = compose(findings, EXPLORER)
        assert message.finding.message == text
        shown = re.sub(rf"{EXPLORER}/[\w#/?=&%+.~-]*", "", f"{message.title}\n{message.text}")
        assert not re.search(r"[<>@#\[\]*`~|&。\x1b\u202e]|://|:\w| /|\b_|_\b|\w\.[a-z]|\d\.\d\.", shown), (
            shown
        )
        assert "\nDriftline" not in shown


def test_an_ordinary_sentence_is_left_as_it_is():
    sentence = "A's confidence rose from 0.42 to 0.66 (turns 1-13): tail_log gave nothing new, in a/b."
    assert inert(sentence) == sentence


def test_many_findings_are_told_by_cause_with_the_critical_ones_first():
    findings = [loop("w", "chat", "warning"), *(loop(f"r{n}") for n in range(300))]
    message = compose(findings, EXPLORER)
    assert (message.title, message.severity) == ("driftline: 301 findings in 301 runs", "critical")
    assert (message.count, len(message.findings), len(message.run_ids)) == (301, 50, 301)
    assert f"And 299 more: {EXPLORER}/#/?system=jobs&kind=loop\n\nwarning loop in chat\n" in message.text


def sent_over(arrivals, seconds):
    """Each message as its time and its findings, when `arrivals(tenth of a second)` come."""
    pace, waiting, sent = Pace(), [], []
    for tick in range(seconds * 10):
        now = 1e9 + tick / 10
        waiting += arrivals(tick)
        while size := pace.next_size(waiting, now):
            pace.note_sent(waiting[:size], now)
            sent.append((tick / 10, waiting[:size]))
            del waiting[:size]
    return sent


@pytest.mark.parametrize("systems", [1, 1000])
def test_a_thousand_runs_in_a_minute_make_a_few_messages(systems):
    def storm(tick):
        return [loop(f"{tick}/{n}", f"s{(2 * tick + n) % systems}") for n in range(2)] if tick < 500 else []

    sent = sent_over(storm, 80)
    assert sum(len(findings) for _, findings in sent) == 1000
    assert len(sent) <= (9 if systems == 1 else 18)


def test_a_storm_does_not_hold_back_another_systems_page():
    sent = sent_over(lambda tick: [loop("rare", "billing")] if tick == 70 else [loop(f"r{tick}")], 10)
    assert [at for at, findings in sent if any(each.run_id == "rare" for each in findings)] == [7.0]
