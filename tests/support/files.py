"""The shortest way to read a file."""

from contextlib import closing

from driftline.formats.held_spans import HeldSpans
from driftline.formats.options import ReadOptions
from driftline.formats.reader import FileReader
from driftline.formats.source import Source


def read_turns(path, on_problem, options=None):
    """The turns of one file, or of stdin for `-`. Raises DriftlineError if it cannot be opened."""
    options = options or ReadOptions()
    with closing(HeldSpans(options)) as spans:
        reader = FileReader(path, on_problem, options, spans)
        for found in (reader.read(Source(path)), reader.finish(), spans.turns(on_problem)):
            yield from (each.arrival for each in found)
