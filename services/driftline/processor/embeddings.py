"""Semantic drift, measured with a sentence-embedding model."""

from typing import Any

from driftline.processor.enrich import Enricher


def embedding_enricher(model: str) -> Enricher[Any] | None:
    """`model` is `auto` (on if the extra is installed), `off`, a folder or a name on the hub."""
    return None
