"""Each dialect's `read` adds to a span's facts, or corrects what those before it found."""

from driftline.formats.spans.dialects import genai, google_adk, langchain, openinference, traceloop, untyped
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan

DIALECTS = (genai, openinference, traceloop, google_adk, langchain, untyped)


def read_facts(span: RawSpan) -> Facts:
    facts = Facts()
    for dialect in DIALECTS:
        dialect.read(span, facts)
    return facts
