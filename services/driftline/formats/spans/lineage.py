"""What one request shows of its spans' families."""

from collections.abc import Callable, Iterator, Sequence

from driftline.formats.spans.facts import STEP_KINDS, Facts, tags_in
from driftline.formats.spans.span import RawSpan

_MAX_DEPTH = 128

Key = tuple[str, str]


def key_of(span: RawSpan) -> Key:
    return span.trace_id, span.id


class Lineage:
    def __init__(self, read: Sequence[tuple[RawSpan, Facts]]) -> None:
        self._spans = {key_of(span): (span, facts) for span, facts in read}
        self.above_a_model: set[Key] = set()
        self.traces_with_steps: set[str] = set()
        self.conversations: dict[str, str] = {}
        self.teams: dict[str, str] = {}
        self._resource_tags: dict[int, dict[str, str]] = {}
        for span, facts in read:
            if facts.kind in STEP_KINDS:
                self.traces_with_steps.add(span.trace_id)
            if facts.kind == "model":
                self.above_a_model.update(key_of(each) for each, _ in self.ancestors(span))
            if facts.conversation:
                self.conversations.setdefault(span.trace_id, facts.conversation)
            if facts.team:
                self.teams.setdefault(span.trace_id, facts.team)

    def tags(self, family: Sequence[tuple[RawSpan, Facts]]) -> dict[str, str]:
        """A span's own outrank its ancestors', and those the resource's."""
        resource = family[0][0].resource
        if id(resource) not in self._resource_tags:
            self._resource_tags[id(resource)] = tags_in(resource)
        tags = dict(self._resource_tags[id(resource)])
        for _, facts in reversed(family):
            tags |= facts.tags
        return tags

    def ancestors(self, span: RawSpan) -> Iterator[tuple[RawSpan, Facts]]:
        """Those in this request, from the parent up. The bound also ends a cycle."""
        for _ in range(_MAX_DEPTH):
            parent = self._spans.get((span.trace_id, span.parent_id or ""))
            if parent is None:
                return
            yield parent
            span = parent[0]


def inherited(family: Sequence[tuple[RawSpan, Facts]], read: Callable[[Facts], str | None]) -> str | None:
    for _, facts in family:
        if found := read(facts):
            return found
    return None
