"""Holds what a log published against a replay of its turns."""
