"""A turn, and where in which file it was found."""

import msgspec

from driftline.events.parsing import Arrival


class Found(msgspec.Struct, gc=False):
    arrival: Arrival
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"
