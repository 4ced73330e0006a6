"""One driftline role as a child process."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from deploy.stack.process import LOOPBACK, Process, answers, free_port, http


class Service(Process):
    """`with Service("serve", "--data", path) as server:` runs that command on a free port until /readyz.

    It works in `directory`, where its log goes too; by default that is a temporary one.
    """

    def __init__(
        self,
        *args: object,
        port: int | None = None,
        env: Mapping[str, str] | None = None,
        directory: Path | None = None,
        timeout: float = 120,
    ) -> None:
        self.port = port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{self.address}"
        self._temporary = directory is None
        self.directory = directory or Path(tempfile.mkdtemp(prefix="driftline-"))
        super().__init__(
            [sys.executable, "-m", "driftline", *map(str, args), "--port", str(self.port)],
            self.directory / f"{args[0]}-{self.port}.log",
            lambda: answers(f"{self.url}/readyz"),
            env=env,
            cwd=self.directory,
            timeout=timeout,
        )

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> httpx.Response:
        return http.get(self.url + path, headers=headers)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples of that name which have these labels; 0 if there are none."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").raise_for_status().text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def __exit__(self, *failure: object) -> None:
        self.stop()
        if isinstance(failure[1], Exception):
            print(f"The end of {self.log_path}:\n{self.log[-6000:]}", file=sys.stderr)
        elif self._temporary:
            for entry in filter(Path.is_dir, self.directory.iterdir()):
                shutil.rmtree(entry)  # Its data; the log stays readable.
