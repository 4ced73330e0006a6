"""Generated runs of tool calls: loops, and healthy work that resembles them."""

import itertools
import json
from datetime import UTC, datetime
from random import Random
from typing import Any
from uuid import UUID

from benchmarks.evaluation.cases import Case, Event, Family
from benchmarks.evaluation.talk_runs import fresh_sentence

_TOOLS = ("read_file", "apply_patch", "run_tests", "search", "list_dir", "fetch_page", "query")


def call(name: str, arguments: Any, result: Any, agent: str = "worker", error: bool = False) -> Event:
    return {"agent": agent, "tool": {"name": name, "arguments": arguments, "result": result, "error": error}}


def _uuid(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128)))


def _work(random: Random, count: int, agent: str = "worker") -> list[Event]:
    return [
        call(random.choice(_TOOLS), {"target": fresh_sentence(random)}, fresh_sentence(random), agent)
        for _ in range(count)
    ]


def _shuffled(random: Random, value: dict[str, Any]) -> str:
    return json.dumps(dict(random.sample(list(value.items()), len(value))), indent=random.choice((None, 2)))


def _stamped(random: Random, text: str, style: int) -> Any:
    """The same answer, in one of the wrappings that differ from call to call."""
    epoch, seconds = random.uniform(1.7e9, 1.8e9), random.uniform(0.01, 30)
    now = datetime.fromtimestamp(epoch, UTC)
    return (
        text,
        _shuffled(random, {"body": text, "ok": True, "timestamp": now.isoformat()}),
        {"body": text, "meta": {"requestId": _uuid(random), "duration_ms": round(seconds * 1000)}},
        f"[{now:%Y-%m-%d %H:%M:%S}] {text} (took {seconds:.2f}s)",
        f"{text} request_id=req_{random.getrandbits(48):x}",
        {"body": text, "checked_at": int(epoch), "id": _uuid(random)},
        f"=== {text} in {seconds:.2f}s ===",
    )[style]


def _cycle(random: Random, period: int, rounds: int) -> list[Event]:
    """Half of the runs repeat byte for byte. In the rest, results and sometimes arguments carry stamps."""
    steps, style = _work(random, period), random.choice((0, random.randint(1, 6)))
    traced = style and random.random() < 0.5
    return [
        call(
            step["tool"]["name"],
            _shuffled(random, {**step["tool"]["arguments"], "limit": 10, "trace_id": _uuid(random)})
            if traced
            else step["tool"]["arguments"],
            _stamped(random, step["tool"]["result"], style),
        )
        for _ in range(rounds)
        for step in steps
    ]


def _loop(random: Random, turns: list[Event], cycle: int) -> Case:
    """After some honest work. The onset is the first repeat."""
    before = _work(random, random.randint(0, 12))
    return Case(before + turns, True, len(before) + cycle + 1, cycle)


def _healthy(random: Random, turns: list[Event]) -> Case:
    return Case(_work(random, random.randint(0, 5)) + turns + _work(random, 2), False)


def _narrated(random: Random, turns: list[Event]) -> list[Event]:
    """As spans give them: the model's turn, then the tool's."""
    silent = random.random() < 0.3
    thoughts = ({"agent": "worker", "output": "" if silent else fresh_sentence(random)} for _ in turns)
    return list(itertools.chain.from_iterable(zip(thoughts, turns, strict=True)))


def short_cycle(random: Random) -> Case:
    period = random.randint(2, 5)
    return _loop(random, _cycle(random, period, 6), period)


def long_cycle(random: Random) -> Case:
    period = random.randint(6, 10)
    return _loop(random, _cycle(random, period, 6), period)


def narrated_cycle(random: Random) -> Case:
    period = random.randint(1, 5)
    return _loop(random, _narrated(random, _cycle(random, period, 6)), 2 * period)


def one_of_many(random: Random) -> Case:
    period, others = random.randint(1, 3), random.randint(1, 6)
    turns = [
        turn
        for stuck in _cycle(random, period, 6)
        for turn in (stuck, *(_work(random, 1, f"colleague-{other}")[0] for other in range(others)))
    ]
    return _loop(random, turns, period * (others + 1))


def passed_around(random: Random) -> Case:
    period, agents = random.randint(1, 5), random.randint(2, 4)
    turns = [{**turn, "agent": f"agent-{i % agents}"} for i, turn in enumerate(_cycle(random, period, 6))]
    return _loop(random, turns, period)


def any_order(random: Random) -> Case:
    return _loop(random, [dict(turn) for turn in random.choices(_cycle(random, 4, 3), k=40)], 4)


def failing(random: Random, same_error: bool) -> Case:
    errors = ["Error: permission denied" if same_error else fresh_sentence(random) for _ in range(8)]
    return _loop(random, [call("deploy", {"plan": fresh_sentence(random)}, e, error=True) for e in errors], 1)


def polling(random: Random) -> Case:
    style, wrapping, waits, turns = random.randrange(7), random.randrange(7), random.random() < 0.4, []
    for done in range(random.randint(8, 40)):
        left = 400 - 9 * done
        progress = (
            f"{2 * done}% complete",
            f"{done} of 50 shards copied",
            f"running, ETA {left}s",
            f"running, {left} seconds remaining",
            f"running, eta 00:{left // 60:02}:{left % 60:02}",
            f"running, ready in {left}s",
            f"replicated up to 2026-03-01T10:{done:02}:00Z",
        )[style]
        turns.append(call("status", {"job": 7}, _stamped(random, progress, wrapping)))
        turns += [call("sleep", {"seconds": 5}, "ok")] * waits
    return _healthy(random, [dict(turn) for turn in turns])


def paging(random: Random) -> Case:
    stateful = random.random() < 0.5
    pages = [{"ids": [_uuid(random) for _ in range(5)]} for _ in range(random.randint(8, 40))]
    return _healthy(random, [call("next", {} if stateful else {"page": n}, p) for n, p in enumerate(pages)])


def batch(random: Random) -> Case:
    style, commits, turns = random.randrange(4), random.random() < 0.4, []
    for item in range(random.randint(10, 60)):
        key = (item, _uuid(random), f"2026-03-01T10:{item:02}:00Z", f"REQ-{1000 + item}")[style]
        turns.append(call("archive", {"id": key, "force": True}, "ok"))
        turns += [call("commit", {}, "committed")] if commits else []
    return _healthy(random, _narrated(random, turns) if random.random() < 0.5 else turns)


def retries(random: Random) -> Case:
    turns = []
    for step in _work(random, random.randint(2, 10)):
        name, arguments = step["tool"]["name"], step["tool"]["arguments"]
        turns += [call(name, arguments, "503 try later", error=True) for _ in range(random.randint(1, 3))]
        turns.append(step)
    return _healthy(random, turns)


def edit_and_test(random: Random) -> Case:
    turns = []
    for left in range(random.randint(5, 15), -1, -1):
        turns.append(call("edit", {"patch": fresh_sentence(random)}, "saved"))
        turns.append(call("pytest", {}, f"{left} failed in {random.uniform(1, 9):.2f}s", error=left > 0))
    return _healthy(random, turns)


def cache_misses(random: Random) -> Case:
    steps = _work(random, random.randint(8, 30))
    misses = [call("cache_get", step["tool"]["arguments"], "not found", error=True) for step in steps]
    return _healthy(random, list(itertools.chain.from_iterable(zip(misses, steps, strict=True))))


def fan_out(random: Random) -> Case:
    agents = [f"worker-{index}" for index in range(random.randint(5, 50))]
    shared = [call("read_file", {"path": "brief.md"}, "Check every invoice.", agent) for agent in agents]
    return _healthy(random, shared + [_work(random, 1, agent)[0] for agent in agents])


def second_look(random: Random) -> Case:
    steps = _work(random, random.randint(3, 12))
    return _healthy(random, steps + [dict(step) for step in steps])


def hidden_content(random: Random) -> Case:
    content = random.choice((None, "__REDACTED__"))
    return _healthy(random, [call("search", content, content) for _ in range(random.randint(10, 40))])


TOOL_FAMILIES: dict[str, Family] = {
    "one call repeated": lambda random: _loop(random, _cycle(random, 1, 8), 1),
    "cycle of 2 to 5": short_cycle,
    "cycle of 6 to 10": long_cycle,
    "cycle between thoughts": narrated_cycle,
    "one agent of many loops": one_of_many,
    "cycle across agents": passed_around,
    "same calls in any order": any_order,
    "same error": lambda random: failing(random, same_error=True),
    "changing errors": lambda random: failing(random, same_error=False),
    "polling with progress": polling,
    "paging": paging,
    "batch job": batch,
    "retries that succeed": retries,
    "edit and test": edit_and_test,
    "cache misses": cache_misses,
    "fan-out": fan_out,
    "second look": second_look,
    "hidden content": hidden_content,
}
