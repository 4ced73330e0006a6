"""Sets up each runtime, and takes it through a list of faults."""

import asyncio
import contextlib
import random
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.chaos.checks import Checker
from benchmarks.chaos.faults import BROKER_FAULTS, EMBEDDED_FAULTS, NOTIFY_FAULTS, WORKER_FAULTS, Scene
from benchmarks.chaos.load import Load
from benchmarks.chaos.receiver import Receiver
from benchmarks.workloads import ROOT
from deploy.stack import KafkaCluster, Service
from deploy.stack.acls import options_as
from driftline.events.policy import Policy
from driftline.log.admin import find_topics
from driftline.log.base import Log
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings

# A keyless turn may lie on a dead worker's partition for longer than the default window. It would then be
# counted as late, which is right, but would hide a turn that was really lost.
POLICY = Policy({"lifecycle": {"reorder_window_s": 3600, "idle_after_s": 86_400}})

_FAULTS = WORKER_FAULTS | BROKER_FAULTS | EMBEDDED_FAULTS | NOTIFY_FAULTS
_PARTITIONS = 6


def _service(role: str, directory: Path, *options: object) -> Service:
    policy = directory / "policy.yaml"
    policy.write_bytes(orjson.dumps(POLICY.document))
    environment = {"PYTHONPATH": str(ROOT), "DRIFTLINE_EMBEDDINGS": "off", "DRIFTLINE_SESSION_TIMEOUT": "3"}
    service = Service(role, *options, "--policy", policy, env=environment, directory=directory, timeout=180)
    service.command[service.command.index("driftline")] = "benchmarks.chaos.victim"
    return service


async def on_kafka(cluster: KafkaCluster, directory: Path, faults: Sequence[str], seed: int) -> int:
    """Returns the number of turns acknowledged."""
    settings = KafkaSettings(cluster.address, "chaos")
    await find_topics(settings, create=True, partitions=_PARTITIONS)
    options = ["--kafka", settings.address, "--topic-prefix", settings.prefix]
    gateway = _service("gateway", directory, *options)
    with contextlib.ExitStack() as cleanup:
        receiver = cleanup.enter_context(Receiver())
        if cluster.sasl_ssl is not None:
            options[:2] = options_as("worker", cluster.sasl_ssl, directory)
        options += ["--notify", receiver.url, "--explorer-url", gateway.url]
        spare, *workers = (_service("processor", directory, *options) for _ in range(3))
        cleanup.callback(spare.kill)
        for service in (gateway, *workers):
            cleanup.callback(service.kill)
            await asyncio.to_thread(service.start)
        async with open_log(settings) as log:
            load = Load(gateway.url, log, seed)
            return await _run(
                Scene(load, random.Random(seed), gateway, receiver, workers, _PARTITIONS, cluster, [spare]),
                log,
                faults,
            )


async def embedded(directory: Path, faults: Sequence[str], seed: int) -> int:
    receiver = Receiver().start()
    server = _service("serve", directory, "--data", directory / "data", "--notify", receiver.url)
    try:
        await asyncio.to_thread(server.start)
        async with open_log(directory / "data", read_only=True) as log:
            return await _run(
                Scene(Load(server.url, None, seed), random.Random(seed), server, receiver, [server]),
                log,
                faults,
            )
    finally:
        server.kill()
        receiver.stop()


async def _run(scene: Scene, log: Log, faults: Sequence[str]) -> int:
    checker = Checker(log, POLICY, scene.load.acknowledged)
    for name in faults:
        began = time.time()
        async with scene.load.running():
            # Seeded, so that faults land at different points of the workers' cycle.
            await asyncio.sleep(scene.chance.uniform(0.3, 1.0))
            await _FAULTS[name](scene)
        await checker.check(scene.workers, since=began)
        if name in NOTIFY_FAULTS:
            await checker.check_pages(scene.receiver)
        print(f"ok  {time.time() - began:5.1f} s  {name}", flush=True)
    await checker.check(scene.workers, since=None)
    return sum(map(len, scene.load.acknowledged.values()))
