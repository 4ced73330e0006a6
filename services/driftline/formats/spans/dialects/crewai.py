"""CrewAI, under OpenInference."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.history import History
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object

# The one mark of `max_iter` is this request, in the span of whichever client calls the model.
_FORCED_ANSWER = "Now it's time you MUST give your absolute best final answer"


def read(span: RawSpan, facts: Facts) -> None:
    if facts.kind == "model" and isinstance(facts.prompt, (list, History)) and facts.prompt:
        facts.at_limit |= _FORCED_ANSWER in str(facts.prompt[-1])
    if "crew_key" not in span.attributes:
        return
    if facts.kind == "other" and "crew_agents" in span.attributes:
        facts.kind = "workflow"
    facts.text = as_object(facts.text).get("raw", facts.text)
