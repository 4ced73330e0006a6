"""What a span's shape and names suggest, where no dialect has said."""

import re

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import first_count, first_label

_LIMIT = re.compile(r"max(imum)?_?(turn|step|iter)|(turn|step|iteration)s?_?limit", re.IGNORECASE)
# The caller stopped it. driftline's SDK raises the last.
_STOPS = ("CancelledError", "GeneratorExit", "KeyboardInterrupt", "AbortError", "RunHalted")


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    facts.model = facts.model or first_label(given, "gen_ai.request.model")
    if facts.kind is None:
        # The conventions had no operation name at first, and the attribute limit may take a span's kind.
        wrote = first_count(given, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
        if (span.dropped_attributes and facts.prompt) or facts.output or "gen_ai.completion" in given:
            facts.kind = "model"
        elif "gen_ai.tool.name" in given or (facts.model and wrote):
            facts.kind = "tool" if "gen_ai.tool.name" in given else "model"
    # "invoke_agent NAME" in the GenAI conventions, "NAME.agent" in Traceloop.
    if facts.kind == "agent" and facts.agent is None and not span.name.startswith("ai."):
        titled = span.name.removeprefix("invoke_agent").removesuffix(".agent").strip()
        facts.agent = titled or first_label(given, "gen_ai.agent.id")
    elif facts.kind == "tool" and facts.tool is None:
        facts.tool = span.name.removeprefix("execute_tool").removesuffix(".tool").strip()
    facts.at_limit |= facts.error is not None and _LIMIT.search(facts.error) is not None
    if facts.error in _STOPS and facts.kind != "tool":
        facts.excuse()
