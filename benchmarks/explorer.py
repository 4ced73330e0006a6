"""How quickly the explorer lists and compares many runs, and opens and reads a long one, in Chromium.

python -m benchmarks.explorer [--runs 100000] [--turns 10000]
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.folding import replay_histories
from deploy.stack import Service, tool
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.explorer.report import render_report

LONG_RUN = "marathon"
REPEATS = 20
RELEASES = 5
DAYS = 30
BATCH_TURNS = 5000
PATIENCE_MS = 600_000

Event = dict[str, Any]


def belief_turn(run_id: str, system: str, turn: int, confidence: float) -> Event:
    belief = {"claim": "The estimate is 1000", "stance": "support", "confidence": confidence}
    output = json.dumps({"step": turn, **belief, "evidence_ids": [f"e{turn // 50}"]})
    return {"run_id": run_id, "system": system, "turn": turn, "agent": f"agent-{turn % 3}", "output": output}


def short_runs(count: int) -> Iterator[Event]:
    """One in a hundred drifts. The rest have one turn: the list costs the same however long runs are."""
    began = time.time() - DAYS * 86_400
    for number in range(count):
        run_id, last = f"run-{number * 2654435761 % 2**32:08x}-{number}", 1 if number % 100 else 10
        own = {
            "tags": {"release": f"v{RELEASES * number // count}"},
            "timestamp": began + DAYS * 86_400 * number / count,
            "tokens": 500 + number * 7919 % 1000,
            "tool": {"name": f"tool-{number % 11}", "arguments": {"id": number}},
        }
        for turn in range(1, last + 1):
            event = belief_turn(run_id, f"system-{number % 7}", turn, round(0.4 + 0.05 * turn, 2))
            yield event | own | {"final": turn == last}


def long_run(turns: int) -> Iterator[Event]:
    for turn in range(1, turns + 1):
        yield belief_turn(LONG_RUN, "long", turn, round(0.4 + turn % 50 / 100, 2)) | {
            "input": "context " * 50
        }


def load(server: Service, client: httpx.Client, events: Iterable[Event], turns: int) -> None:
    remaining = iter(events)
    while batch := list(itertools.islice(remaining, BATCH_TURNS)):
        client.post("/v1/turns", json=batch).raise_for_status()
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while client.get(f"/v1/runs/{LONG_RUN}").json().get("turns") != turns:
        if time.monotonic() > deadline:
            raise SystemExit(f"the server did not catch up:\n{server.log[-2000:]}")
        time.sleep(0.2)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def show(name: str, value: str) -> None:
    print(f"{name:<46}{value}", flush=True)


def spread(milliseconds: list[float]) -> str:
    median, p95 = statistics.median(milliseconds), statistics.quantiles(milliseconds, n=20)[-1]
    return f"median {median:.1f} ms, p95 {p95:.1f} ms"


def measure_list(client: httpx.Client, runs: int) -> None:
    queries = {
        "first page": "",
        "last page": f"offset={max(0, runs - 50)}",
        "newest first": "sort=recent",
        "one system's closures": "system=system-3&kind=closure",
        "search for one run": f"q=-{runs - 1}",
        "search that finds nothing": "q=absent",
    }
    for name, query in queries.items():

        def ask(query: str = query) -> None:
            client.get(f"/v1/runs?limit=50&{query}").raise_for_status()

        show(f"GET /v1/runs, {name}", spread([seconds(ask) * 1000 for _ in range(REPEATS)]))


def open_last_turn(page: Page, base: str, turns: int) -> float:
    """Until every row is there, the plot is drawn and the last turn shows its text."""
    return open_page(
        page, f"{base}#/runs/{LONG_RUN}/turns/{turns}", f"main:has(canvas) #turn-{turns}[aria-busy=false]"
    )


def open_page(page: Page, address: str, sign: str) -> float:
    """From an empty tab."""
    page.goto("about:blank")
    return seconds(lambda: (page.goto(address), page.wait_for_selector(sign)))


def step_back(page: Page, turn: int) -> float:
    began = time.perf_counter()
    page.keyboard.press("k")
    page.wait_for_selector(f"#turn-{turn}[aria-current=true][aria-busy=false]")
    return time.perf_counter() - began


def measure_browser(page: Page, url: str, turns: int, directory: Path) -> None:
    page.set_default_timeout(PATIENCE_MS)
    for name, address, sign in (
        ("the list", "", ".run-link"),
        ("findings by cause", "findings", ".causes"),
        ("the fleet by release, first time", "fleet", ".trend"),
        ("the fleet by release, again", "fleet", ".trend"),
        ("the fleet by day, first time", "fleet?by=day", ".trend"),
    ):
        show(f"page: {name}", f"{open_page(page, f'{url}/#/{address}', sign):.2f} s")
    show(f"page: {turns:,} turns, first time", f"{open_last_turn(page, f'{url}/', turns):.2f} s")
    show(f"page: {turns:,} turns, again", f"{open_last_turn(page, f'{url}/', turns):.2f} s")
    show(
        "page: a step to the previous turn",
        spread([step_back(page, turns - n) * 1000 for n in range(1, REPEATS)]),
    )

    histories, report = (
        replay_histories(map(validate_turn, long_run(turns)), Policy()),
        directory / "report.html",
    )
    written = seconds(lambda: report.write_text(render_report(histories), "utf-8"))
    show(f"report: {turns:,} turns, written", f"{written:.2f} s, {report.stat().st_size / 1e6:.1f} MB")
    show(f"report: {turns:,} turns, opened", f"{open_last_turn(page, report.as_uri(), turns):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--turns", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        # Findings resolve at once, so that the processor is at rest while the explorer is timed.
        policy = directory / "policy.yaml"
        policy.write_text("lifecycle: {hold_findings_s: 0}\n")
        arguments = ("serve", "--data", directory / "data", "--policy", policy)
        with (
            Service(*arguments, env={"DRIFTLINE_EMBEDDINGS": "off"}) as server,
            httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
        ):
            load(
                server,
                client,
                itertools.chain(short_runs(options.runs), long_run(options.turns)),
                options.turns,
            )
            restart = seconds(server.restart)
            show("runs", f"{client.get('/v1/runs?limit=0').json()['total']:,}")
            show("restart of the whole server, until ready", f"{restart:.1f} s")
            measure_list(client, options.runs)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=tool("chromium"))
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                measure_browser(page, server.url, options.turns, directory)
            show("memory of the whole server", f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
