"""Two releases of a scripted support team, for the demo. In the second, one tool often has no answer."""

from collections.abc import Iterator
from random import Random
from typing import Any

SYSTEM = "support-team"
RELEASES = ("v1", "v2")
RUNS = 40
"""Of each release."""

_STUCK_EVERY = 3
_WORRIES = ("is late", "arrived damaged", "was charged twice", "went to my old address")


def release_runs(suffix: str, now: float) -> Iterator[tuple[list[dict[str, Any]], bool]]:
    """Each run's turns, and whether it succeeded. The releases are a day apart."""
    random = Random(0)
    for age, release in zip((2, 1), RELEASES, strict=True):
        for index in range(RUNS):
            stuck = release == RELEASES[-1] and index % _STUCK_EVERY == 0
            steps = list(_steps(random, stuck))
            began = now - age * 86_400 + index * 900
            shared = {"run_id": f"ticket-{release}-{index + 1}-{suffix}", "system": SYSTEM, "backfill": True}
            turns = [
                {**shared, **step, "turn": number, "timestamp": began + 4 * number}
                for number, step in enumerate(steps, 1)
            ]
            for turn in turns[1:]:
                turn["tokens"] = 500 + 120 * turn["turn"] + random.randrange(200)
            turns[0]["tags"], turns[-1]["final"] = {"release": release}, True
            yield turns, not stuck and random.random() < 0.95


def _steps(random: Random, stuck: bool) -> Iterator[dict[str, Any]]:
    order, parcel = random.randrange(10_000, 99_999), random.randrange(100_000, 999_999)
    request = f"My order {order} {random.choice(_WORRIES)}. Can you look into it?"
    yield {"agent": "user", "output": request, "task": request}
    yield _call("triage", "find_order", {"order": order}, {"order": order, "parcel": parcel, "paid": True})
    if random.random() < 0.4:
        yield _call("triage", "read_policy", {"topic": "refunds"}, "Orders may be refunded for 30 days.")
    tracking = {"status": "unknown"} if stuck else {"status": "held", "depot": random.randrange(1, 30)}
    for _ in range(random.randrange(6, 12) if stuck else 1):
        yield _call("shipping", "track_parcel", {"parcel": parcel}, tracking)
    if stuck:
        yield {
            "agent": "shipping",
            "output": "The carrier has no news of your parcel. Please ask again later.",
        }
    else:
        yield _call("billing", "refund", {"order": order}, {"refunded": order})
        yield {"agent": "billing", "output": f"Order {order} has been refunded in full."}


def _call(agent: str, name: str, arguments: Any, result: Any) -> dict[str, Any]:
    return {"agent": agent, "tool": {"name": name, "arguments": arguments, "result": result}}
