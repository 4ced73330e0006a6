"""Runs the fold over a log, on Kafka or embedded."""
