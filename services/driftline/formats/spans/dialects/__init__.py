"""Each dialect's `read` adds to a span's facts, or corrects what those before it found."""

from driftline.formats.spans.dialects import (
    autogen,
    crewai,
    genai,
    google_adk,
    langchain,
    openai_agents,
    openai_client,
    openinference,
    pydantic_ai,
    smolagents,
    status,
    strands,
    traceloop,
    untyped,
    vercel_ai,
)
from driftline.formats.spans.facts import Facts
from driftline.formats.spans.layout import layout_of
from driftline.formats.spans.span import RawSpan

DIALECTS = (
    # The conventions, which many frameworks share.
    status,
    genai,
    openinference,
    traceloop,
    # The frameworks, in any order.
    autogen,
    crewai,
    google_adk,
    langchain,
    openai_agents,
    openai_client,
    pydantic_ai,
    smolagents,
    strands,
    vercel_ai,
    # Last, for what is still unknown.
    untyped,
)
_READERS = [dialect.read for dialect in DIALECTS]


def read_facts(span: RawSpan) -> Facts:
    facts = Facts(layout_of(span.attributes))
    for read in _READERS:
        read(span, facts)
    return facts
