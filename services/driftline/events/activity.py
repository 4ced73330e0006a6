"""What a turn did, as hashes: all that the loop detector and the corridor see of its text."""

import msgspec

from driftline.events.hashing import Hash


class Activity(msgspec.Struct, omit_defaults=True, gc=False):
    call: Hash | None = None
    """The tool's name and arguments."""
    result: Hash | None = None
    """The tool's result. One that the run has not seen before counts as new evidence."""
    failed: bool = False
