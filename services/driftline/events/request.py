"""What a tool call asked for, as flags and hashes."""

from typing import Annotated

import msgspec

from driftline.events.hashing import Hash

MAX_FEW = 32
FewHashes = Annotated[tuple[Hash, ...], msgspec.Meta(max_length=MAX_FEW)]


class Request(msgspec.Struct, omit_defaults=True, gc=False):
    command: bool = False
    """It runs a shell command or a piece of code."""
    waits: bool = False
    """It waits for a job or a terminal, and so may get the same result many times."""
    search: FewHashes = ()
    """The words searched for, in order."""
    source: Hash | None = None
    """For a call with an offset or a page: the call, apart from that position."""
    paged: Hash | None = None
    """Its short result as well, apart from any echo of that position."""
    hands_over: bool = False
    """It passes the conversation on, with no more than a reason."""
    deed: FewHashes = ()
    """The stems of the words for what it does. A call that only looks has none."""
    identifiers: FewHashes = ()
    """The marks of the identifiers that it refers to."""
    placeholder: bool = False
    """An argument is a blank to fill in, such as `<your id>`."""
    view: Hash | None = None
    """What the model was last shown, unless that is only the run's history."""
