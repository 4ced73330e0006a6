"""What an output says of the work, as flags and hashes."""

import msgspec

from driftline.events.hashing import Hash
from driftline.events.request import FewHashes


class Speech(msgspec.Struct, omit_defaults=True, gc=False):
    degenerate: bool = False
    """One word or passage comes over and over."""
    written_call: bool = False
    """It ends with a tool call in text."""
    claims: FewHashes = ()
    """The stems of the verbs that it reports as done, if it admits no trouble."""
    done: bool = False
    """It says that all is done, and admits no trouble."""
    apologises: bool = False
    gives_up: bool = False
    asks: bool = False
    """It ends by asking for something that it needs."""
    promises: bool = False
    """It ends by announcing its next step."""
    hands_over: bool = False
    """It is short, and speaks of passing the conversation on."""
    complains: bool = False
    """A user says that things are going wrong."""
    answer: Hash | None = None
    """The choice or number that it gives as its answer."""
