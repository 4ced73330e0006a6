"""The examples of docs/sdk.md and docs/connecting.md, run from the pages themselves."""

import os
import re
import subprocess
import sys

from deploy.stack import tool
from tests.frameworks.environments import ROOT
from tests.support import Service
from tests.support.harness import summary_when

PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("sdk.md", "connecting.md"))


def block(containing):
    return next(code for code in re.findall(r"```\w+\n(.*?)```", PAGES, re.DOTALL) if containing in code)


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_client_example(receiver):
    run_id = run(sys.executable, "-c", block("client.run(task="), DRIFTLINE_URL=receiver.url)
    assert (len(receiver.turns), receiver.ended) == (2, [run_id])


def test_corridor_example():
    assert "tail_log" in run(sys.executable, "-c", block("corridor.watch(task="))


def test_curl_and_kcat_publish_one_run(kafka, prefix):
    with Service("serve", "--kafka", kafka, "--topic-prefix", prefix) as server:
        run("sh", "-c", block("curl ").replace("127.0.0.1:4318", server.address), no_proxy="127.0.0.1")
        kcat = block("kcat ").replace("127.0.0.1:9092", kafka).replace("driftline.", f"{prefix}.")
        run("sh", "-c", kcat.replace("kcat ", f"{tool('kcat')} "))
        summary = summary_when(server, "ticket-9", turns=2)
    assert (summary["gaps"], summary["duplicates"]) == (0, 0)
