"""What most tests need: `from tests.support import Service, invoke, wait_until`."""

from deploy.stack import Service, free_port
from tests.support.command import invoke, run_cli
from tests.support.waiting import async_wait_until, wait_until

__all__ = ["Service", "async_wait_until", "free_port", "invoke", "run_cli", "wait_until"]
