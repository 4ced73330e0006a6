"""Learns each system's risk of failure from its outcomes."""
