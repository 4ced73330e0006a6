"""Replays of files and logs, and what can be proved from them."""
