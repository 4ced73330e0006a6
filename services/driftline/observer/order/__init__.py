"""Gives each turn its place in its run."""
