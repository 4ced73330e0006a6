"""Compares groups of runs, such as releases, with a baseline."""
