"""The faults. Each is injected under load, and returns once what it broke has been started again."""

import asyncio
import contextlib
import random
import signal
import socket
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import httpx
import psutil

from benchmarks.chaos.checks import eventually
from benchmarks.chaos.load import Load
from benchmarks.chaos.receiver import Receiver
from benchmarks.chaos.victim import FULL_TEMPORARY_FOLDER, STEPS, WRONG_CLOCK, tripwire
from deploy.stack import KafkaCluster, Process, Service
from deploy.stack.acls import Acl, set_acls
from deploy.stack.process import http

_HELD = "driftline_lag_records{"


@dataclass
class Scene:
    load: Load
    chance: random.Random
    gateway: Service
    receiver: Receiver
    workers: list[Service]
    """On the embedded log, the one server, which is also the gateway."""
    partitions: int = 1
    cluster: KafkaCluster | None = None
    spare: list[Service] = field(default_factory=list)


Fault = Callable[[Scene], Awaitable[None]]


async def _until(condition: Callable[[], bool], what: str) -> None:
    async def complaint() -> str | None:
        return None if await asyncio.to_thread(condition) else f"timed out waiting until {what}"

    await eventually(complaint)


async def _start(*processes: Process) -> None:
    await asyncio.gather(*(asyncio.to_thread(process.start) for process in processes))


def _held(worker: Service) -> int:
    return worker.get("/metrics").text.count(_HELD)


async def _trip(scene: Scene, step: str, name: str) -> Service:
    victim = scene.chance.choice(scene.workers)
    path = tripwire(victim.directory, victim.pid)
    path.write_text(f"{step} {name}")
    await _until(lambda: not path.exists(), f"a worker was {step}")
    return victim


async def kill_worker(step: str, scene: Scene) -> None:
    victim = await _trip(scene, step, "SIGKILL")
    await asyncio.to_thread(victim.wait)
    await _start(victim)


async def freeze_worker(step: str, scene: Scene) -> None:
    victim = await _trip(scene, step, "SIGSTOP")
    others = [worker for worker in scene.workers if worker is not victim]
    await _until(lambda: sum(map(_held, others)) == scene.partitions, "the others had taken over")
    # This scrape waits in the frozen worker's queue, and is among the first things that it does on waking.
    with socket.create_connection(("127.0.0.1", victim.port), timeout=60) as scrape:
        scrape.sendall(f"GET /metrics HTTP/1.0\r\nHost: {victim.address}\r\n\r\n".encode())
        victim.signal(signal.SIGCONT)
        metrics = (await asyncio.to_thread(scrape.makefile("rb").read)).decode()
    if "# TYPE driftline_" not in metrics or _HELD in metrics:
        raise AssertionError(f"a worker that had lost its partitions answered: {metrics[:2000]}")
    await _until(lambda: _held(victim) > 0, "the thawed worker had rejoined")


async def worker_joins_and_another_drains(scene: Scene) -> None:
    scene.workers.append(joining := scene.spare.pop())
    await _start(joining)
    leaving = scene.workers.pop(scene.chance.randrange(len(scene.workers)))
    scene.spare.append(leaving)
    if (code := await asyncio.to_thread(leaving.stop)) != 0:
        raise AssertionError(f"SIGTERM gave exit code {code}:\n{leaving.log[-2000:]}")


async def kill_every_worker(scene: Scene) -> None:
    for worker in scene.workers:
        worker.kill()
    await _start(*scene.workers)


async def kill_gateway(scene: Scene) -> None:
    await scene.load.in_request.wait()
    await asyncio.sleep(scene.chance.uniform(0, 0.008))
    scene.gateway.kill()
    await _start(scene.gateway)


async def restart_broker(scene: Scene) -> None:
    assert scene.cluster is not None
    broker = scene.chance.choice(scene.cluster.brokers)
    await asyncio.to_thread(broker.stop)
    await _start(broker)


async def lose_broker(scene: Scene) -> None:
    """Turns must be acknowledged and folded while it is away."""
    assert scene.cluster is not None
    broker = scene.chance.choice(scene.cluster.brokers)
    broker.kill()

    def folded() -> float:
        return sum(worker.metric("driftline_turns_total") for worker in scene.workers)

    before = await asyncio.to_thread(folded)
    await _until(lambda: folded() > before + 1000, "turns flowed through the two that were left")
    await _start(broker)


async def lose_every_broker(scene: Scene) -> None:
    assert scene.cluster is not None
    refusals = scene.load.refusals
    scene.cluster.kill()
    await _until(
        lambda: scene.load.refusals > refusals and not any(map(_held, scene.workers)), "the outage showed"
    )
    await _start(*scene.cluster.brokers)


async def fill_disk(scene: Scene) -> None:
    """A limit on the size of files fails writes as a full disk does, and needs no privileges."""
    server, refusals = psutil.Process(scene.gateway.pid), scene.load.refusals
    limits = server.rlimit(psutil.RLIMIT_FSIZE)
    server.rlimit(psutil.RLIMIT_FSIZE, (scene.chance.randrange(1, 100_000), limits[1]))
    await _until(lambda: scene.load.refusals > refusals + 5, "turns were refused")
    if not scene.gateway.running:
        raise AssertionError(f"the server died of a full disk:\n{scene.gateway.log[-2000:]}")
    server.rlimit(psutil.RLIMIT_FSIZE, limits)


async def wrong_clock(scene: Scene) -> None:
    """The checks then find every turn that was ever acknowledged."""
    flag = scene.gateway.directory / WRONG_CLOCK
    flag.touch()
    # Long enough for every timer to look at the clock.
    await asyncio.sleep(7)
    flag.unlink()


async def start_with_wrong_clock(scene: Scene) -> None:
    flag, server = scene.gateway.directory / WRONG_CLOCK, scene.gateway
    server.kill()
    flag.touch()
    await _start(server)
    await asyncio.sleep(2)
    await asyncio.to_thread(server.stop)
    flag.unlink()
    await _start(server)


async def fill_temporary_folder(scene: Scene) -> None:
    """It must refuse turns and stay up, also through a restart, and carry on once there is room."""
    server = scene.gateway
    ended = [{"run_id": uuid.uuid4().hex, "agent": "A", "final": True} for _ in range(200)]
    (flag := server.directory / FULL_TEMPORARY_FOLDER).touch()
    await asyncio.to_thread(http.post, f"{server.url}/v1/turns", json=ended)
    for restarted in (False, True):
        if restarted:
            server.kill()
            server.start(wait=False)
        await _until(lambda: _is_unhealthy(server, "temporary folder"), "the server said what it lacks")
    refusals = scene.load.refusals
    await _until(lambda: scene.load.refusals > refusals + 5, "turns were refused")
    flag.unlink()
    await asyncio.to_thread(server.wait_ready)


def _is_unhealthy(server: Service, cause: str) -> bool:
    if not server.running:
        raise AssertionError(f"the server died:\n{server.log[-2000:]}")
    with contextlib.suppress(httpx.TransportError):
        health = server.get("/healthz")
        return health.status_code == server.get("/readyz").status_code == 503 and cause in health.text
    return False


async def refuse_join(scene: Scene) -> None:
    """One worker loses the right while it works, and the other starts without it."""
    assert scene.cluster is not None
    denial = Acl("worker", "Read", "group", "chaos-processor", allow=False)
    await set_acls(scene.cluster.address, denial)
    restarted = scene.chance.choice(scene.workers)
    restarted.kill()
    restarted.start(wait=False)
    await _until(
        lambda: all(_is_unhealthy(worker, "Read on the group") for worker in scene.workers),
        "every worker said what it lacks",
    )
    await set_acls(scene.cluster.address, denial, remove=True)
    await asyncio.gather(*(asyncio.to_thread(worker.wait_ready) for worker in scene.workers))


async def dead_receiver(scene: Scene) -> None:
    """With no worker lost, what it missed must be told exactly once."""

    def failed() -> float:
        return sum(
            worker.metric("driftline_notifications_total", outcome="failed") for worker in scene.workers
        )

    earlier, failures = set(scene.load.acknowledged), await asyncio.to_thread(failed)
    scene.receiver.stop()
    await _until(lambda: failed() > failures + 3, "deliveries had failed")
    scene.receiver.start()
    await _until(lambda: bool(scene.receiver.told().keys() - earlier), "a later run was told of")
    if twice := [run for run, count in scene.receiver.told().items() if count > 1 and run not in earlier]:
        raise AssertionError(f"these runs were told of twice: {twice}")


async def kill_during_delivery(scene: Scene) -> None:
    scene.receiver.answering.clear()
    await _until(scene.receiver.holding.is_set, "a delivery was under way")
    for worker in scene.workers:
        worker.kill()
    scene.receiver.answering.set()
    await _start(*scene.workers)


NOTIFY_FAULTS: dict[str, Fault] = {
    "the receiver of notifications dies": dead_receiver,
    "SIGKILL every worker during a delivery": kill_during_delivery,
}
WORKER_FAULTS: dict[str, Fault] = {
    **{f"SIGKILL a worker {step}": partial(kill_worker, step) for step in STEPS},
    **{f"freeze a worker {step}": partial(freeze_worker, step) for step in STEPS},
    "a worker joins, and one leaves on SIGTERM": worker_joins_and_another_drains,
    "SIGKILL every worker": kill_every_worker,
    "SIGKILL the gateway mid-request": kill_gateway,
}
BROKER_FAULTS: dict[str, Fault] = {
    "restart a broker": restart_broker,
    "lose one broker of three": lose_broker,
    "the group refuses its workers": refuse_join,
    "lose every broker": lose_every_broker,
}
EMBEDDED_FAULTS: dict[str, Fault] = {
    "SIGKILL the embedded server mid-request": kill_gateway,
    "fill the embedded server's disk": fill_disk,
    "fill the temporary folder": fill_temporary_folder,
    "the clock jumps a year ahead, and back": wrong_clock,
    "start with the clock a year ahead": start_with_wrong_clock,
}
