"""HTTP and OTLP in."""
