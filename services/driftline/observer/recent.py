"""A bounded memory of hashes."""

import msgspec

GENERATION = 4096


class Recent(msgspec.Struct, omit_defaults=True, gc=False):
    """Holds at least the GENERATION hashes last seen, and at most twice as many."""

    new: set[int] = msgspec.field(default_factory=set)
    old: set[int] | None = None

    def __contains__(self, item: int) -> bool:
        return item in self.new or (self.old is not None and item in self.old)

    def add(self, item: int) -> bool:
        """Whether the item was unknown."""
        if item in self.new:
            return False
        unknown = self.old is None or item not in self.old
        if len(self.new) >= GENERATION:
            self.old, self.new = self.new, set()
        self.new.add(item)
        return unknown
