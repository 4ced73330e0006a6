"""OpenTelemetry spans to turn events."""

from driftline.formats.spans.mapping import RunFrom, turns_from_json

__all__ = ["RunFrom", "turns_from_json"]
