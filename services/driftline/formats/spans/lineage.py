"""What one request shows of its spans' families."""

from collections.abc import Sequence

import msgspec

from driftline.formats.spans.facts import STEP_KINDS, Facts
from driftline.formats.spans.span import RawSpan

_MAX_DEPTH = 128

Key = tuple[str, str]


def key_of(span: RawSpan) -> Key:
    return span.trace_id, span.id


class Heritage(msgspec.Struct, gc=False):
    """What a span says of itself, or else the nearest of its ancestors does."""

    run_id: str | None
    system: str | None
    conversation: str | None
    agent: str | None
    tags: dict[str, str]
    ancestors: list[str]
    """Their ids from the parent up, as far as they are known."""
    rooted: bool = False


class Lineage:
    def __init__(self, read: Sequence[tuple[RawSpan, Facts]]) -> None:
        self._spans = {(span.trace_id, span.id): (span, facts) for span, facts in read}
        self.above_a_model: set[Key] = set()
        self.traces_with_steps: set[str] = set()
        self.conversations: dict[str, str] = {}
        self.teams: dict[str, str] = {}
        for span, facts in read:
            if facts.kind in STEP_KINDS:
                self.traces_with_steps.add(span.trace_id)
            if facts.kind == "model":
                for above, _ in self._ancestors(span):
                    self.above_a_model.add(key_of(above))
            if facts.conversation:
                self.conversations.setdefault(span.trace_id, facts.conversation)
            if facts.team:
                self.teams.setdefault(span.trace_id, facts.team)

    def heritage(self, span: RawSpan, facts: Facts) -> Heritage:
        found = Heritage(facts.run_id, facts.system, facts.conversation, facts.agent, facts.tags, [])
        top = span
        for top, theirs in self._ancestors(span):
            found.ancestors.append(top.id)
            found.run_id, found.system = found.run_id or theirs.run_id, found.system or theirs.system
            found.conversation = found.conversation or theirs.conversation
            found.agent = found.agent or theirs.agent
            if theirs.tags:
                found.tags = theirs.tags | found.tags
        if top.parent_id is None:
            found.rooted = True
        else:
            found.ancestors.append(top.parent_id)
        if span.resource.tags:
            found.tags = span.resource.tags | found.tags
        return found

    def _ancestors(self, span: RawSpan) -> list[tuple[RawSpan, Facts]]:
        """Those in this request, from the parent up. The bound also ends a cycle."""
        found: list[tuple[RawSpan, Facts]] = []
        while (parent := self._spans.get((span.trace_id, span.parent_id or ""))) and len(found) < _MAX_DEPTH:
            found.append(parent)
            span = parent[0]
        return found
