"""AutoGen, whose own spans have no content, and whose teams begin a trace with each message."""

import re

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import first_label

# "NAME_TEAM/TEAM" is an agent's id, and "NAME_TEAM.(TEAM)-T" a message's destination.
_TEAM = re.compile(r"_([0-9a-f-]{36})(?:/|\.\()\1")


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    if given.get("gen_ai.system") != "autogen" and not span.name.startswith("autogen "):
        return
    if team := _TEAM.search(first_label(given, "gen_ai.agent.id", "messaging.destination") or ""):
        facts.team = team[1]
    facts.content_apart = True
    facts.cure = (
        "AutoGen's own spans have none: instrument the model's client too, "
        "such as with OpenInference's OpenAIInstrumentor().instrument()"
    )
