"""What one request shows of its spans' families."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from driftline.formats.spans.dialects import read_facts
from driftline.formats.spans.facts import STEP_KINDS, Facts
from driftline.formats.spans.span import RawSpan

_MAX_DEPTH = 128

Key = tuple[str, str]


def key_of(span: RawSpan) -> Key:
    return span.trace_id, span.id


class Lineage:
    def __init__(self, spans: Sequence[RawSpan]) -> None:
        self._spans = {key_of(span): span for span in spans}
        self._facts = {id(span): read_facts(span) for span in spans}
        self.above_a_model: set[Key] = set()
        self.traces_with_steps: set[str] = set()
        self._conversations: dict[str, str] = {}
        for span in spans:
            facts = self.facts(span)
            if facts.kind in STEP_KINDS:
                self.traces_with_steps.add(span.trace_id)
            if facts.kind == "model":
                self.above_a_model.update(map(key_of, self.ancestors(span)))
            if facts.conversation:
                self._conversations.setdefault(span.trace_id, facts.conversation)

    def facts(self, span: RawSpan) -> Facts:
        return self._facts[id(span)]

    def ancestors(self, span: RawSpan) -> Iterator[RawSpan]:
        """Those in this request, from the parent up. The bound also ends a cycle."""
        for _ in range(_MAX_DEPTH):
            parent = self._spans.get((span.trace_id, span.parent_id or ""))
            if parent is None:
                return
            yield (span := parent)

    def inherited(self, span: RawSpan, read: Callable[[Facts], str | None]) -> str | None:
        return next(filter(None, map(read, map(self.facts, chain([span], self.ancestors(span))))), None)

    def conversation(self, span: RawSpan) -> str | None:
        return self.inherited(span, lambda each: each.conversation) or self._conversations.get(span.trace_id)
