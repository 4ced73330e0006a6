import genai_prices
import pytest

from driftline.events import prices
from tests.support.command import invoke
from tests.support.harness import Where, post, summary_when
from tests.support.runs import call, findings, replay

OWN_PRICES = {"prices": {"ours": {"input": 2, "output": 10, "cache_read": 0.2}}}
USAGE = {"input": 300_000, "output": 10_000, "cache_read": 250_000}


def work(fields):
    return [call("study", {"n": n}, n, **fields(n)) for n in range(60)]


@pytest.mark.parametrize(
    ("limit", "fields", "words"),
    [
        (
            {"max_tokens": 3000},
            lambda n: {"tokens": 1000},
            "4,000 tokens on turn 4, past its budget of 3,000",
        ),
        ({"max_cost_usd": 0.3}, lambda n: {"cost_usd": 0.1}, "$0.40 on turn 4, past its budget of $0.30"),
        (
            {"max_cost_usd": 0.8, **OWN_PRICES},
            lambda n: {"model": "ours", "tokens": USAGE},
            "$1.00 on turn 4",
        ),
        ({"max_duration_s": 120}, lambda n: {"timestamp": 1.8e9 + 60 * n}, "180 s on turn 4"),
        ({"max_duration_s": 30}, lambda n: {"latency_s": 10}, "40 s on turn 4"),
        ({"max_turns": 3}, lambda n: {}, "4 turns on turn 4"),
    ],
)
def test_a_limit_is_passed_once(limit, fields, words):
    (found,) = findings("budget", work(fields), {"budget": limit})
    assert found.severity == "critical"
    assert f"worker, calling study, took the run to {words}" in found.message
    assert findings("budget", work(fields)[:3], {"budget": limit}) == []
    assert findings("budget", work(fields)) == []


@pytest.mark.parametrize(
    ("model", "name", "provider"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5", None),
        ("openai/gpt-4o-mini", "gpt-4o-mini", None),
        ("models/gemini-2.5-pro", "gemini-2.5-pro", None),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "us.anthropic.claude-sonnet-4-20250514-v1:0", "aws"),
    ],
)
@pytest.mark.parametrize("given", [60_000, 200_000, 300_000])
def test_cost_is_what_the_price_table_gives(model, name, provider, given):
    usage = genai_prices.Usage(
        input_tokens=given, output_tokens=900, cache_read_tokens=40_000, cache_write_tokens=5000
    )
    expected = genai_prices.calc_price(usage, name, provider_id=provider).total_price
    tokens = {"input": given, "output": 900, "cache_read": 40_000, "cache_write": 5000}
    assert replay([{"model": model, "tokens": tokens}]).summary.cost_usd == pytest.approx(float(expected))


def test_the_senders_cost_comes_first():
    assert replay([{"model": "gpt-4o", "tokens": USAGE, "cost_usd": 0}]).summary.cost_usd == 0


@pytest.mark.parametrize("turn", [{"model": "ours", "tokens": USAGE}, {"model": "gpt-4o", "tokens": 900}])
def test_a_budget_says_what_it_cannot_price(turn):
    summary = replay([turn], budget={"max_cost_usd": 1}).summary
    assert (summary.cost_usd, [sign.name for sign in summary.signs]) == (None, ["unpriced"])


@pytest.mark.slow
def test_a_replay_keeps_the_prices_of_its_day(tmp_path, monkeypatch):
    with Where(tmp_path).serve() as server:
        post(server, [{"run_id": "r", "agent": "a", "output": "Hi", "model": "gpt-4o", "tokens": USAGE}])
        assert summary_when(server, "r", turns=1)["cost_usd"] > 0
    monkeypatch.setattr(prices, "_look_up", lambda model: prices.Rates(99, 99, 99, 99, 99))
    assert invoke("audit", "--data", tmp_path, "--verify").exit_code == 0
