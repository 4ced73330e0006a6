"""Reads recorded runs from files, whose format is detected from their content."""

from driftline.formats.problems import Problem
from driftline.formats.reader import Reader, ReadOptions, read_turns

__all__ = ["Problem", "ReadOptions", "Reader", "read_turns"]
