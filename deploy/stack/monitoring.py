"""Prometheus and Alertmanager on loopback, from the shipped settings with only the addresses changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from deploy.stack.process import LOOPBACK, Process, answers, free_port, http
from deploy.stack.tools import ROOT, tool
from driftline.exporter.links import Links

_DEPLOY = ROOT / "deploy"


class Alertmanager(Process):
    def __init__(self, directory: Path, webhook_url: str, *, port: int | None = None) -> None:
        self.address = f"{LOOPBACK}:{port or free_port()}"
        self.url = f"http://{self.address}"
        config = yaml.safe_load((_DEPLOY / "alertmanager" / "alertmanager.yml").read_text())
        for receiver in config["receivers"]:
            for webhook in receiver["webhook_configs"]:
                webhook["url"] = webhook_url
        command = [
            tool("alertmanager"),
            f"--config.file={_write(directory / 'alertmanager.yml', yaml.safe_dump(config))}",
            f"--storage.path={directory / 'data'}",
            f"--web.listen-address={self.address}",
            f"--web.external-url={self.url}",
            "--cluster.listen-address=",
        ]
        super().__init__(command, directory / "alertmanager.log", lambda: answers(f"{self.url}/-/ready"))

    def alerts(self) -> list[dict[str, Any]]:
        """Every alert that it holds, inhibited ones included."""
        return list(http.get(f"{self.url}/api/v2/alerts").json())


class Prometheus(Process):
    """Scrapes `targets` (HOST:PORT). Pages link to `explorer_url`, by default the first target."""

    def __init__(
        self,
        directory: Path,
        targets: Sequence[str],
        alertmanager: str | None = None,
        *,
        explorer_url: str | None = None,
        port: int | None = None,
    ) -> None:
        self.address = f"{LOOPBACK}:{port or free_port()}"
        self.url = f"http://{self.address}"
        config = yaml.safe_load((_DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["scrape_configs"][0]["static_configs"] = [{"targets": list(targets)}]
        config["alerting"]["alertmanagers"][0]["static_configs"] = [
            {"targets": [alertmanager] if alertmanager else []}
        ]
        links = Links(explorer_url or f"http://{targets[0]}")
        for rules in (_DEPLOY / "prometheus" / "rules").glob("*.yml"):
            _write(directory / "rules" / rules.name, links.apply(rules.read_text()))
        command = [
            tool("prometheus"),
            f"--config.file={_write(directory / 'prometheus.yml', yaml.safe_dump(config))}",
            f"--storage.tsdb.path={directory / 'data'}",
            f"--web.listen-address={self.address}",
            f"--web.external-url={self.url}",
        ]
        super().__init__(command, directory / "prometheus.log", lambda: answers(f"{self.url}/-/ready"))

    def api(self, path: str, **parameters: str) -> Any:
        reply = http.get(f"{self.url}/api/v1/{path}", params=parameters).json()
        if reply["status"] != "success":
            raise ValueError(f"Prometheus refused {parameters}: {reply['error']}")
        return reply["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series, now."""
        result = self.api("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
