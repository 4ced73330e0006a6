import re
import signal
import sys

import httpx
import psutil

from deploy.stack import Process
from deploy.stack.tools import ROOT
from tests.deploy.runs import loop_run
from tests.support import wait_until


def test_the_local_stack_prints_a_page_and_leaves_nothing_running(tmp_path):
    command = [sys.executable, "-m", "deploy.stack", "--data", str(tmp_path), "--free-ports"]
    stack = Process(command, tmp_path / "stack.log", lambda: "Ctrl-C" in stack.log, cwd=ROOT, timeout=240)
    with stack:
        parts = psutil.Process(stack.pid).children()
        assert len(parts) == 4
        url = re.search(r"Explorer +(\S+)", stack.log)[1]
        httpx.post(f"{url}/v1/turns", json=loop_run("r1"), trust_env=False, timeout=60).raise_for_status()
        wait_until(lambda: f"explorer_url: {url}/#/runs/r1/turns/" in stack.log, what=lambda: stack.log)
        # Under make, Ctrl-C can arrive twice.
        stack.signal(signal.SIGINT)
        stack.signal(signal.SIGTERM)
        assert stack.wait(120) == 0
    assert stack.log.endswith("Stopped.\n") and "Traceback" not in stack.log
    assert not [part for part in parts if part.is_running()]
