"""How quickly the explorer lists many runs, and opens and scrolls a long one, in Chromium.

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
BATCH_TURNS = 5000
PATIENCE_MS = 600_000

# At 60 frames a second: a fast wheel, and a drag of the scroll bar that replaces every row in view.
ROWS_A_FRAME = (2, 15)
SCROLL = """async (table, rows) => {
    const step = rows * table.querySelector("[role=row]").offsetHeight;
    const gaps = [];
    let last = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < 300; frame++) {
        table.scrollTop += step;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""

Event = dict[str, Any]


def belief_turn(run_id: str, system: str, turn: int, confidence: float) -> Event:
    belief = {"claim": "The estimate is 1000", "stance": "support", "confidence": confidence}
    output = json.dumps({"step": turn, **belief, "evidence_ids": [f"e{turn // 50}"]})
    return {"run_id": run_id, "system": system, "turn": turn, "agent": f"agent-{turn % 3}", "output": output}


def short_runs(count: int) -> Iterator[Event]:
    """One in a hundred drifts. The rest have one turn: the list costs the same however long runs are."""
    for number in range(count):
        run_id, last = f"run-{number * 2654435761 % 2**32:08x}-{number}", 1 if number % 100 else 10
        for turn in range(1, last + 1):
            event = belief_turn(run_id, f"system-{number % 7}", turn, round(0.4 + 0.05 * turn, 2))
            yield event | {"final": turn == last}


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
    """From an empty tab until every row is there, the plot is drawn and the last turn shows its text."""
    page.goto("about:blank")

    def open_page() -> None:
        page.goto(f"{base}#/runs/{LONG_RUN}/turns/{turns}")
        page.wait_for_function(
            """(turns) => document.querySelector(`[data-turn="${turns}"][aria-busy=false]`)
                && document.querySelector("canvas")""",
            arg=turns,
        )

    return seconds(open_page)


def measure_scroll(page: Page, rows: int) -> None:
    table = page.get_by_test_id("turn-table")
    table.scroll_into_view_if_needed()
    table.evaluate("(table) => table.scrollTo(0, 0)")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    gaps = table.evaluate(SCROLL, rows)
    metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
    devtools.detach()
    cpu_ms = metrics["TaskDuration"] * 1000 / len(gaps)
    show(f"page: a frame that scrolls {rows} rows", f"{spread(gaps)}, main thread's CPU {cpu_ms:.1f} ms")


def measure_browser(page: Page, url: str, turns: int, directory: Path) -> None:
    page.set_default_timeout(PATIENCE_MS)
    show("page: the list", f"{seconds(lambda: (page.goto(url), page.wait_for_selector('.run-link'))):.2f} s")
    show(f"page: {turns:,} turns, first time", f"{open_last_turn(page, f'{url}/', turns):.2f} s")
    show(f"page: {turns:,} turns, again", f"{open_last_turn(page, f'{url}/', turns):.2f} s")
    for rows in ROWS_A_FRAME:
        measure_scroll(page, rows)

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
