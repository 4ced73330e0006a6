"""Builds the Grafana dashboards. `make generate` writes them to dashboards/*.json."""

from dashboards.generator.anchor import anchor
from dashboards.generator.corridor import corridor
from dashboards.generator.fleet import fleet
from dashboards.generator.pipeline import pipeline
from dashboards.generator.releases import releases
from dashboards.generator.run import run


def generate() -> dict[str, str]:
    """The text of each file, by its name."""
    return {f"{build.__name__}.json": build() for build in (fleet, releases, run, pipeline, corridor, anchor)}
