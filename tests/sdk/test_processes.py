"""Exit, fork and import, each in a real process."""

import subprocess
import sys

import driftline
from driftline import KafkaSettings
from driftline.log.connect import open_log
from tests.frameworks.environments import ROOT


def python(code, *args, exit_code=0):
    done = subprocess.run(
        [sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=60, cwd=ROOT
    )
    assert done.returncode == exit_code, done.stderr
    return done


START = "import os, sys; from driftline import Client; client = Client(sys.argv[1], exit_timeout_s=30)\n"


def test_exit_flushes(receiver):
    assert python(START + "client.run().turn('a')", receiver.url).stderr == ""
    assert len(receiver.turns) == 1


def test_exit_does_not_wait_for_ever_on_a_hung_server(receiver):
    receiver.open.clear()
    done = python(START.replace("30", "0.3") + "client.run().turn('a')", receiver.url)
    assert "1 events not confirmed" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_forked_child_sends_its_own_turns_and_not_its_parents(receiver):
    code = """
run = client.run("r")
run.turn("before")
if os.fork() == 0:
    run.turn("child")
    client.run("r").turn("child")
    client.run("own").turn("child")
    sys.exit()
assert os.wait()[1] == 0
run.turn("parent")
"""
    python(START + code, receiver.url)
    assert sorted(
        (turn["agent"], turn["run_id"], turn.get("turn", 0), "event_id" in turn) for turn in receiver.turns
    ) == [
        ("before", "r", 1, False),
        ("child", "own", 1, False),
        ("child", "r", 0, True),
        ("child", "r", 0, True),
        ("parent", "r", 2, False),
    ]


def test_a_multiprocessing_worker_flushes_as_it_ends(receiver):
    code = """
import multiprocessing
worker = multiprocessing.get_context("fork").Process(target=lambda: client.run().turn("worker"))
worker.start()
worker.join()
"""
    python(START + code, receiver.url)
    assert [turn["agent"] for turn in receiver.turns] == ["worker"]


def test_imports_stay_light():
    code = """
import sys, driftline
assert not {"pydantic", "httpx", "driftline.sdk"} & sys.modules.keys()
from driftline import Client, ResonanceCorridor
assert not {"aiohttp", "aiokafka", "fastembed", "typer"} & sys.modules.keys()
"""
    python(code)


async def test_an_agent_neither_loads_nor_patches_the_server(receiver, kafka, prefix):
    async with open_log(KafkaSettings(kafka, prefix), create_topics=True):
        pass
    code = """
import asyncio, signal, sys, aiokafka

def foreign():
    parts = {name: dict(vars(module)) for name, module in sys.modules.items() if name.startswith("aiokafka")}
    return parts, signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)

parts, *handlers = foreign()
from driftline import *
for client in (Client(sys.argv[1]), Client(kafka=KafkaSettings(*sys.argv[2:]))):
    with ResonanceCorridor(client=client).watch() as watch:
        watch.turn("a", output="hello")
    assert client.close(60)

now, *handlers_now = foreign()
assert handlers_now == handlers
assert not [name for part in parts for name, was in parts[part].items() if now[part][name] is not was]
server = "aiohttp faust driftline.processor driftline.exporter driftline.gateway.routes driftline.server"
assert not set(server.split()) & sys.modules.keys()
"""
    python(code, receiver.url, kafka, prefix)


def test_every_public_name_resolves():
    assert [getattr(driftline, name).__name__ for name in driftline.__all__] == driftline.__all__
    assert not hasattr(driftline, "Clinet")


def test_plain_example_halts(receiver, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_URL", receiver.url)
    printed = python((ROOT / "examples" / "plain_python.py").read_text()).stdout
    assert f"halted run {receiver.ended[0]}: Confidence" in printed


def test_a_pool_that_is_terminated_loses_no_turn(receiver):
    code = """
import multiprocessing
run = client.run("r")
run.turn("parent")
def work(number):
    run.turn("worker", output=str(number))
with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(work, range(40))
"""
    python(START + code, receiver.url)
    assert sorted(int(turn.get("output", -1)) for turn in receiver.turns) == list(range(-1, 40))


def test_a_worker_whose_main_thread_misses_sigterm_still_ends(receiver):
    code = """
import multiprocessing, signal, threading
def stop_once_it_blocks(main):
    while sys._current_frames()[main].f_code.co_name != "block":
        pass
    signal.pthread_kill(threading.get_ident(), 15)
def block(lock):
    lock.acquire()
def work():
    client.run().turn("worker")
    (lock := threading.Lock()).acquire()
    threading.Thread(target=stop_once_it_blocks, args=[threading.get_ident()]).start()
    block(lock)
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
assert worker.exitcode == -15
"""
    python(START + code, receiver.url)
    assert [turn["agent"] for turn in receiver.turns] == ["worker"]


FIVE_TURNS_THEN_SIGTERM = """
run = client.run()
for _ in range(5):
    run.turn("a")
os.kill(os.getpid(), 15)
print("alive")
"""


def test_sigterm_sends_what_is_queued_and_still_kills(receiver):
    done = python(START + FIVE_TURNS_THEN_SIGTERM, receiver.url, exit_code=-15)
    assert (len(receiver.turns), done.stdout) == (5, "")


def test_sigterm_does_not_wait_for_a_dead_server(refusing_address):
    code = START.replace("30", "3600") + FIVE_TURNS_THEN_SIGTERM
    assert "5 events not confirmed" in python(code, f"http://{refusing_address}", exit_code=-15).stderr


def test_the_applications_handler_stays_its_own(receiver):
    code = """
import os, signal, sys
from driftline import Client
with Client(sys.argv[1], flush_on_sigterm=False):
    assert signal.getsignal(15) == signal.SIG_DFL
with Client(sys.argv[1]):
    ours = signal.getsignal(15)
assert signal.getsignal(15) == signal.SIG_DFL
signal.signal(15, lambda *args: (ours(*args), print("handled")))
client = Client(sys.argv[1])
"""
    assert python(code + FIVE_TURNS_THEN_SIGTERM, receiver.url).stdout.split() == ["handled", "alive"]
    assert len(receiver.turns) == 5
