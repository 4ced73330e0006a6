"""How quickly the explorer lists and compares many runs, and opens and reads a long one, in Chromium."""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright

from benchmarks.folding import replay_histories
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import Build
from benchmarks.speed.server import post, turn_requests
from benchmarks.speed.topics import until_checkpointed
from benchmarks.speed.usage import resident_mb
from benchmarks.workloads import Event
from deploy.stack import tool
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.explorer.report import render_report
from driftline.log.connect import open_log

LONG_RUN = "marathon"
SAMPLES = 20
RELEASES = 5
DAYS = 30
BATCH_TURNS = 5000
PATIENCE_MS = 600_000


def belief_turn(run_id: str, system: str, turn: int, confidence: float) -> Event:
    belief = {"claim": "The estimate is 1000", "stance": "support", "confidence": confidence}
    output = json.dumps({"step": turn, **belief, "evidence_ids": [f"e{turn // 50}"]})
    return {"run_id": run_id, "system": system, "turn": turn, "agent": f"agent-{turn % 3}", "output": output}


def month_of_runs(count: int) -> Iterator[Event]:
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


async def until_folded(data: Path) -> None:
    async with open_log(data, read_only=True) as log:
        await until_checkpointed(log)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def quantiles(name: str, samples_s: list[float]) -> Figures:
    p95 = statistics.quantiles(samples_s, n=20, method="inclusive")[-1]
    return {
        f"{name}, median, ms": 1000 * statistics.median(samples_s),
        f"{name}, 95th percentile, ms": 1000 * p95,
    }


def measure_list(client: httpx.Client, runs: int) -> Figures:
    figures = Figures()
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

        figures |= quantiles(f"GET /v1/runs, {name}", [seconds(ask) for _ in range(SAMPLES)])
    return figures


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


def measure_browser(page: Page, url: str, turns: int, directory: Path) -> Figures:
    figures = Figures()
    page.set_default_timeout(PATIENCE_MS)
    for name, address, sign in (
        ("the list", "", ".run-link"),
        ("findings by cause", "findings", ".causes"),
        ("the fleet by release, first time", "fleet", ".trend"),
        ("the fleet by release, again", "fleet", ".trend"),
        ("the fleet by day, first time", "fleet?by=day", ".trend"),
    ):
        figures[f"Open {name}, s"] = open_page(page, f"{url}/#/{address}", sign)
    for when in ("first time", "again"):
        figures[f"Open the long run, {when}, s"] = open_last_turn(page, f"{url}/", turns)
    figures |= quantiles("Step to the previous turn", [step_back(page, turns - n) for n in range(1, SAMPLES)])

    histories, report = (
        replay_histories(map(validate_turn, long_run(turns)), Policy()),
        directory / "report.html",
    )
    return figures | {
        "Write the long run's report, s": seconds(
            lambda: report.write_text(render_report(histories), "utf-8")
        ),
        "The report, MB": report.stat().st_size / 1e6,
        "Open the report, s": open_last_turn(page, report.as_uri(), turns),
    }


def in_browser(bench: Bench) -> None:
    runs, turns = max(100, bench.sized(100_000)), max(SAMPLES, bench.sized(10_000))
    bench.measure(f"{runs:,} runs, one of {turns:,} turns", partial(_trial, bench, runs, turns))


def _trial(bench: Bench, runs: int, turns: int, build: Build) -> Figures:
    with bench.scratch() as directory:
        # Findings resolve at once, so that the processor is at rest while the explorer is timed.
        (policy := directory / "policy.yaml").write_text("lifecycle: {hold_findings_s: 0}\n")
        with (
            build.service(
                "serve", "--data", directory / "data", "--policy", policy, directory=directory
            ) as server,
            httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
        ):
            post(
                server.url, turn_requests(itertools.chain(month_of_runs(runs), long_run(turns)), BATCH_TURNS)
            )
            asyncio.run(until_folded(directory / "data"))
            figures = {"Restart the server, until ready, s": seconds(server.restart)}
            figures |= measure_list(client, runs)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=tool("chromium"))
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                figures |= measure_browser(page, server.url, turns, directory)
            return figures | {"Resident memory of the server, MB": resident_mb(server.pid)}
