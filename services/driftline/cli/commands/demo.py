"""`driftline demo`."""

import asyncio
import contextlib
import socket
import tempfile
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import aiohttp
import msgspec

from driftline.cli.commands.compare import print_comparison
from driftline.cli.options import DataDirectory, PolicyFile, option
from driftline.cli.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.outputs import Summary
from driftline.events.policy import load_policy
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
    """Run a drifting team and its control through the embedded server, and print the verdict."""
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
        print_comparison(raw, sanitized)
        if serve:
            page = f"{service.url}/#/compare/{quote(raw.run_id, safe='')}/{quote(sanitized.run_id, safe='')}"
            print(
                f"\nSee both runs: {page}\nSend your own turns to {service.url}/v1/turns. Ctrl-C stops.",
                flush=True,
            )
            await service.until_stopped()


async def _play(http: aiohttp.ClientSession, turns: list[dict[str, Any]]) -> Summary:
    async with http.post("/v1/turns", json=turns) as reply:
        if not reply.ok:
            raise DriftlineError(f"the demo's server answered {reply.status}: {await reply.text()}")
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            while True:
                async with http.get(f"/v1/runs/{quote(turns[0]['run_id'], safe='')}") as reply:
                    if reply.ok and (run := msgspec.json.decode(await reply.read(), type=Summary)).final:
                        return run
                await asyncio.sleep(0.05)
    raise DriftlineError(f"the demo's server gave no result in {_PATIENCE_S} seconds")


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
