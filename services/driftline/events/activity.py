"""What a turn did, as hashes: all that the loop detector and the corridor see of its text."""

from typing import Annotated

import msgspec

from driftline.events.hashing import Hash

SKETCH_BITS = 1024


class Activity(msgspec.Struct, omit_defaults=True, gc=False):
    """A tool call has the fields down to `exited`, and a message the rest."""

    call: Hash | None = None
    """The tool's name and arguments. None if the call's content is hidden, so that it cannot be compared."""
    result: Hash | None = None
    """The tool's result or error. One that the run has not seen before counts as new evidence."""
    failed: bool = False
    brief: bool = False
    """The result is as short as an acknowledgement."""
    lengthy: bool = False
    """The result is as long as a report."""
    nothing: bool = False
    """The result is blank, or says that nothing was found."""
    confirms: bool = False
    """The result is blank, or says that all went well."""
    exited: bool = False
    """A program ran, and the result gives its exit code."""
    empty: bool = False
    """The output was there, and blank."""
    words: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$", max_length=SKETCH_BITS // 4)] | None = None
    """A number in hexadecimal, with a bit set for each word. Many words share each bit."""
    figures: Hash = 0
    """What must be equal for two messages to say the same: above all, their numbers in order."""
