"""OpenTelemetry spans to turn events."""

from driftline.gateway.otlp.mapping import RunFrom, turns_from_json

__all__ = ["RunFrom", "turns_from_json"]
