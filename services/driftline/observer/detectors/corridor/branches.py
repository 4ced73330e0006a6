"""Branching pressure: the turns of the `parent_turn` tree that have no child."""

import msgspec

MAX_REMEMBERED = 512


class Branches(msgspec.Struct, omit_defaults=True, gc=False):
    leaves: dict[int, None] = msgspec.field(default_factory=dict)
    """Oldest first."""
    forgotten: int = 0
    """Leaves too old to remember. They stay open."""
    awaited: dict[int, None] = msgspec.field(default_factory=dict)
    """Parents that are yet to come, because a child can finish first."""

    @property
    def open(self) -> int:
        return len(self.leaves) + self.forgotten

    def add(self, number: int, parent: int) -> None:
        if parent > number:
            self.awaited[parent] = None
            if len(self.awaited) > MAX_REMEMBERED:
                del self.awaited[next(iter(self.awaited))]
        else:
            self.leaves.pop(parent, None)
        if number in self.awaited:
            del self.awaited[number]
            return
        self.leaves[number] = None
        if len(self.leaves) > MAX_REMEMBERED:
            del self.leaves[next(iter(self.leaves))]
            self.forgotten += 1
