"""One broker for all of pytest's workers. The first that needs it starts it, and the session ends it."""

import fcntl
import os
import pickle
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from deploy.stack import KafkaCluster

_HOME = "DRIFTLINE_TEST_BROKER_HOME"


def reserve():
    """Call it before the workers start. Returns what stops the broker."""
    home = Path(tempfile.mkdtemp(prefix="driftline-broker-"))
    os.environ[_HOME] = str(home)

    def release():
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            psutil.Process(pickle.loads((home / "started").read_bytes()).pid).kill()
        shutil.rmtree(home, ignore_errors=True)

    return release


def shared():
    """Its `address` and its `sasl_ssl` listener."""
    home = Path(os.environ[_HOME])
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "started").exists():
            cluster = KafkaCluster(home, heap="1g", sasl_ssl=True).start()
            started = SimpleNamespace(
                pid=cluster.brokers[0].pid, address=cluster.address, sasl_ssl=cluster.sasl_ssl
            )
            (home / "started").write_bytes(pickle.dumps(started))
        return pickle.loads((home / "started").read_bytes())
