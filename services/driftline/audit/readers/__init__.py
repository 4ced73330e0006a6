"""Reads recorded runs from files, whose format is detected from their content."""

from driftline.audit.readers.problems import Problem
from driftline.audit.readers.reader import Reader, ReadOptions, read_turns

__all__ = ["Problem", "ReadOptions", "Reader", "read_turns"]
