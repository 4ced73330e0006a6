"""smolagents, under OpenInference."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, objects

# The one mark of `max_steps` is this system prompt, on one more call of the model.
_FORCED_ANSWER = "An agent tried to answer a user query but it got stuck"


def read(span: RawSpan, facts: Facts) -> None:
    if span.scope != "openinference.instrumentation.smolagents":
        return
    if facts.kind == "agent":
        facts.fill(agent=span.name.removesuffix(".run"))
    elif facts.kind == "tool" and (given := as_object(facts.arguments)).keys() >= {"args", "kwargs"}:
        facts.arguments = [given["args"], given["kwargs"]] if given["args"] else given["kwargs"]
    elif facts.kind == "model":
        messages = [as_object(each.get("message")) for each in objects(facts.prompt)]
        opening = f"{messages[:1]}{str(span.attributes.get('input.value'))[:300]}"
        facts.at_limit |= _FORCED_ANSWER in opening
        for message in messages:
            if message.get("role") == "tool-call":
                message["role"] = "assistant"
        _say_the_final_answer(facts)


def _say_the_final_answer(facts: Facts) -> None:
    for message in (as_object(each.get("message")) for each in objects(facts.output)):
        for call in objects(message.get("tool_calls")):
            function = as_object(as_object(call.get("tool_call")).get("function"))
            if function.get("name") == "final_answer" and not message.get("contents"):
                message["content"] = message.get("content") or as_object(function.get("arguments")).get(
                    "answer"
                )
