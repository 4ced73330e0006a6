"""Tells people of findings, with no Prometheus between."""
