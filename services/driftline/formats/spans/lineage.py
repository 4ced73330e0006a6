"""What one request shows of its spans' families."""

from collections.abc import Callable, Iterator, Sequence

from driftline.formats.spans.conventions import Kind, conversation_of, kind_of, own_agent
from driftline.formats.spans.span import RawSpan

_MAX_DEPTH = 128

Key = tuple[str, str]


def key_of(span: RawSpan) -> Key:
    return span.trace_id, span.id


class Lineage:
    def __init__(self, spans: Sequence[RawSpan]) -> None:
        self._spans = {key_of(span): span for span in spans}
        self._kinds = {id(span): kind_of(span) for span in spans}
        self._agents: dict[int, str | None] = {}
        self.above_a_model: set[Key] = set()
        self.traces_with_steps: set[str] = set()
        self._conversations: dict[str, str] = {}
        for span in spans:
            kind = self.kind(span)
            if kind is not None:
                self.traces_with_steps.add(span.trace_id)
            if kind == "model":
                self.above_a_model.update(map(key_of, self.ancestors(span)))
            if conversation := conversation_of(span):
                self._conversations.setdefault(span.trace_id, conversation)

    def kind(self, span: RawSpan) -> Kind | None:
        return self._kinds[id(span)]

    def ancestors(self, span: RawSpan) -> Iterator[RawSpan]:
        """Those in this request, from the parent up. The bound also ends a cycle."""
        for _ in range(_MAX_DEPTH):
            parent = self._spans.get((span.trace_id, span.parent_id or ""))
            if parent is None:
                return
            yield (span := parent)

    def inherited(self, span: RawSpan, read: Callable[[RawSpan], str | None]) -> str | None:
        return read(span) or next(filter(None, map(read, self.ancestors(span))), None)

    def agent(self, span: RawSpan) -> str | None:
        return self.inherited(span, self._own_agent)

    def conversation(self, span: RawSpan) -> str | None:
        return self.inherited(span, conversation_of) or self._conversations.get(span.trace_id)

    def _own_agent(self, span: RawSpan) -> str | None:
        if id(span) not in self._agents:
            self._agents[id(span)] = own_agent(span, self.kind(span))
        return self._agents[id(span)]
