"""smolagents, under OpenInference."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.history import RawMessage, as_history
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
        history = as_history(facts.prompt)
        opening = f"{history[0] if history else ''}{str(span.attributes.get('input.value'))[:300]}"
        facts.at_limit |= _FORCED_ANSWER in opening
        facts.prompt = history.amended(_with_usual_role) if history else facts.prompt
        _say_the_final_answer(facts)


def _with_usual_role(raw: RawMessage) -> RawMessage:
    message = as_object(raw.get("message"))
    return message | {"role": "assistant"} if message.get("role") == "tool-call" else raw


def _say_the_final_answer(facts: Facts) -> None:
    for message in (as_object(each.get("message")) for each in objects(facts.output)):
        for call in objects(message.get("tool_calls")):
            function = as_object(as_object(call.get("tool_call")).get("function"))
            if function.get("name") == "final_answer" and not message.get("contents"):
                message["content"] = message.get("content") or as_object(function.get("arguments")).get(
                    "answer"
                )
