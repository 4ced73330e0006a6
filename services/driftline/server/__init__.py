"""Puts the roles together in one process."""
