"""The OpenAI Agents SDK, under OpenInference."""

import re

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan

_CURE = (
    "set trace_include_sensitive_data=True in RunConfig, and unset OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA"
)


def read(span: RawSpan, facts: Facts) -> None:
    if span.scope != "openinference.instrumentation.openai_agents":
        return
    facts.fill(cure=_CURE)
    message = span.error or ""
    facts.at_limit |= message.startswith("Max turns exceeded")
    if message.startswith("Guardrail tripwire"):
        facts.excuse()
    # The span of the whole trace passes for an agent's.
    if facts.kind == "agent" and facts.agent is None and span.name == "Agent workflow":
        facts.kind = "workflow"
    # The model asked for this by the name of the hand-off's tool, which the span does not have.
    if facts.kind == "tool" and facts.tool is None and span.name.startswith("handoff"):
        target = span.name.removeprefix("handoff").removeprefix(" to ")
        facts.tool = "transfer_to_" + re.sub(r"[^a-z0-9_]", "_", target.lower())
        facts.arguments, facts.result, facts.only_answers = None, span.name, True
