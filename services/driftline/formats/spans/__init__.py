"""OpenTelemetry spans to turn events."""
