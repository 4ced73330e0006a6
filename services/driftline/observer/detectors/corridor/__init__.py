"""Limits on a run's shape."""
