"""Reduces a turn's text to flags and hashes. A gateway does it where the text will not reach the log."""
