"""`driftline demo`."""

import asyncio
import contextlib
import secrets
import socket
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec.structs import replace

from driftline.audit.fleet.facts import run_facts
from driftline.cli.options.declaring import option
from driftline.cli.options.shared import DataDirectory, PolicyFile
from driftline.cli.output.comparisons import print_regression
from driftline.cli.output.summaries import describe, print_pair
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError, MissingExtraError
from driftline.events.outputs import Summary
from driftline.events.policy import load_policy
from driftline.exporter.links import turn_path
from driftline.lab.releases import release_runs
from driftline.lab.run import scripted_turns
from driftline.lab.script import load_script
from driftline.server.service import DEFAULT_PORT, ServiceSettings, run_service

SCRIPT = "chain-gain-0.02"

_PATIENCE_S = 60


def demo(
    serve: Annotated[bool, option("--serve/--no-serve", "Keep the explorer open afterwards.")] = True,
    port: Annotated[int | None, option("--port", f"{DEFAULT_PORT} if it is free.", min=0, max=65535)] = None,
    data: DataDirectory = None,
    policy: PolicyFile = None,
) -> None:
    """Play a closure, a loop and a bad release through the embedded server, and print what it finds."""
    if port is None:
        port = DEFAULT_PORT if serve and _is_free(DEFAULT_PORT) else 0
    with tempfile.TemporaryDirectory(prefix="driftline-demo-") as scratch:
        settings = ServiceSettings(
            data or Path(scratch), port=port, policy=load_policy(policy), embeddings="off"
        )
        asyncio.run(_demonstrate(settings, serve))


async def _demonstrate(settings: ServiceSettings, serve: bool) -> None:
    script = load_script(SCRIPT)
    warn(f"Running {script.name}: {script.description}")
    async with run_service(settings) as service:
        async with aiohttp.ClientSession(service.url, raise_for_status=False) as http:
            raw = await _play(http, list(scripted_turns(script, "raw")))
            sanitized = await _play(http, list(scripted_turns(script, "sanitized")))
            tickets = await _play_releases(http)
        print_pair(raw, sanitized)
        stuck = next(run for run in tickets if run.findings)
        print(f"\nA support team works {len(tickets)} tickets, under two releases. This one is stuck:")
        print(describe(stuck), end="\n\n")
        _print_regression(tickets)
        if serve:
            raw_id, control_id = (quote(run.run_id, safe="") for run in (raw, sanitized))
            print(
                f"\nThe closure:    {service.url}/#/compare/{raw_id}/{control_id}"
                f"\nThe loop:       {service.url}{turn_path(stuck.run_id, stuck.findings[0].turn)}"
                f"\nThe regression: {service.url}/#/fleet?by=release"
                f"\nSend your own turns to {service.url}/v1/turns. Ctrl-C stops.",
                flush=True,
            )
            await service.until_stopped()


def _print_regression(tickets: list[Summary]) -> None:
    try:
        from driftline.audit.fleet.compare import compare
    except MissingExtraError as error:
        warn(str(error))
        return
    measures = compare(map(run_facts, tickets), "release")[-1].measures
    for measure in [each for each in measures if each.verdict == "worse"][:2]:
        print_regression(measure, None)


async def _play_releases(http: aiohttp.ClientSession) -> list[Summary]:
    runs = list(release_runs(secrets.token_hex(2), time.time()))
    await _play(http, [turn for turns, _ in runs for turn in turns])
    outcomes = {turns[0]["run_id"]: success for turns, success in runs}
    await _post(http, "/v1/outcomes", [{"run_id": key, "success": each} for key, each in outcomes.items()])
    return [replace(await _ended(http, key), outcome=success) for key, success in outcomes.items()]


async def _play(http: aiohttp.ClientSession, turns: list[dict[str, Any]]) -> Summary:
    await _post(http, "/v1/turns", turns)
    return await _ended(http, turns[-1]["run_id"])


async def _post(http: aiohttp.ClientSession, route: str, events: list[dict[str, Any]]) -> None:
    async with http.post(route, json=events) as reply:
        if not reply.ok:
            raise DriftlineError(f"the demo's server answered {reply.status}: {await reply.text()}")


async def _ended(http: aiohttp.ClientSession, run_id: str) -> Summary:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            while True:
                async with http.get(f"/v1/runs/{quote(run_id, safe='')}") as reply:
                    if reply.ok and (run := msgspec.json.decode(await reply.read(), type=Summary)).final:
                        return run
                await asyncio.sleep(0.05)
    raise DriftlineError(f"the demo's server gave no result in {_PATIENCE_S} seconds")


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
