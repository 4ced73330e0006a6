"""Runs that repeat themselves without progress."""
