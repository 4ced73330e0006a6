"""`export`: the shipped topics, rules, routing and dashboards, for a Prometheus and Grafana that exist."""

import re
from pathlib import Path
from typing import Annotated

import typer
import yaml

from driftline.assets import asset_path
from driftline.cli.options.declaring import option
from driftline.cli.output.terminal import printable
from driftline.errors import DriftlineError
from driftline.exporter.links import SHIPPED_EXPLORER, Links

_SHIPPED_JOB = "driftline"
# A folder of the output, and the shipped files that go in it.
_FOLDERS = {
    "topics": ("topics", "*.yaml"),
    "prometheus/rules": ("deploy/prometheus/rules", "*.yml"),
    "alertmanager": ("deploy/alertmanager", "*.yml"),
    "grafana/dashboards": ("dashboards", "*.json"),
}


def export(
    directory: Annotated[
        Path, typer.Argument(help="Where to write. It is created if need be.", metavar="DIR")
    ],
    explorer_url: Annotated[
        str, option("--explorer-url", "Where people reach the explorer. Pages and dashboards link to it.")
    ] = SHIPPED_EXPLORER,
    runbook_url: Annotated[
        str | None, option("--runbook-url", "Your copy of the runbook. By default, the explorer's /runbook.")
    ] = None,
    job: Annotated[str, option("--job", "The Prometheus job that scrapes the processors.")] = _SHIPPED_JOB,
    force: Annotated[bool, option("--force", "Replace files that differ.")] = False,
) -> None:
    """Write out the topics, alert rules, Alertmanager routing and dashboards."""
    if not re.fullmatch(r"[\w./-]+", job, re.ASCII):
        raise DriftlineError(f"--job takes letters, digits and . _ - /, not {job!r}")
    files = {directory / name: text for name, text in _files(Links(explorer_url, runbook_url), job).items()}
    try:
        differing = [
            path for path, text in files.items() if path.exists() and path.read_bytes() != text.encode()
        ]
        if differing and not force:
            raise DriftlineError(
                f"{differing[0]} exists and differs, so nothing was written; --force replaces it"
            )
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            print(printable(path))
    except OSError as error:
        raise DriftlineError(f"cannot write {error.filename or directory}: {error.strerror}") from None


def _files(links: Links, job: str) -> dict[str, str]:
    files = {}
    for folder, (source, pattern) in _FOLDERS.items():
        for path in sorted(asset_path(source).glob(pattern)):
            text = links.apply(path.read_text(encoding="utf-8"))
            files[f"{folder}/{path.name}"] = text.replace(f'job="{_SHIPPED_JOB}"', f'job="{job}"')
    rule_files = [
        yaml.safe_load(text) for name, text in files.items() if name.startswith("prometheus/rules/")
    ]
    resource = {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "driftline"},
        "spec": {"groups": [group for rules in rule_files for group in rules["groups"]]},
    }
    files["prometheus-operator/rules.yaml"] = yaml.safe_dump(resource, sort_keys=False)
    files["runbook.md"] = asset_path("docs/runbook.md").read_text(encoding="utf-8")
    return files
