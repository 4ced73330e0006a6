"""A tool call shows twice, as the model's request and as its execution. Together they are one turn."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import orjson

from driftline.events.activity import Activity
from driftline.events.parsing import Arrival, parse_turn, validate_turn
from driftline.events.policy import SystemPolicy
from driftline.events.reading import MAX_EVIDENCE_IDS, Reading
from driftline.observer.order.span_tree import Node
from driftline.observer.reading.read import read_turn


def pair_calls(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Each open request with its execution, or else with its result as the next step was given it."""
    by_call, by_tool = defaultdict[int | None, list[Node]](list), defaultdict[int | None, list[Node]](list)
    for node in nodes:
        if node.is_request and not node.answered:
            by_call[node.call].append(node)
            by_tool[node.tool].append(node)
    answers = [node for node in nodes if node.role in ("tool", "result") and node.body is not None]
    for answer in sorted(answers, key=lambda node: (node.role == "result", node.end_ns, node.count)):
        if answer.call is None:
            candidates = by_tool[answer.tool]
        else:
            candidates = by_call[answer.call] or [each for each in by_call[None] if each.tool == answer.tool]
        fitting = [each for each in candidates if not each.answered and _can_answer(answer, each)]
        if fitting:
            # Scripted models use one id again and again, so the latest request before the answer is meant.
            before = [each for each in fitting if each.end_ns <= answer.end_ns] or fitting[:1]
            request = max(before, key=lambda each: (each.end_ns, -each.count))
            request.answered = answer.answered = True
            yield request, answer


def pair_lost_requests(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Each waiting step that lost its output, with the tool that its agent ran next, unasked."""
    if not any(node.lost and node.body is not None for node in nodes):
        return
    latest: dict[str, Node] = {}
    for node in sorted(nodes, key=lambda each: (each.end_ns, each.count)):
        if node.role == "model":
            latest[node.agent] = node
        elif node.role == "tool" and node.body is not None and not node.answered:
            step = latest.get(node.agent)
            if step is not None and step.lost and step.body is not None and not step.answered:
                step.answered = node.answered = True
                yield step, node


def _can_answer(answer: Node, request: Node) -> bool:
    if answer.role == "result":
        return request.end_ns < answer.end_ns
    # Some frameworks run the tool inside the model's span.
    return request.tool == answer.tool and (
        request.end_ns <= answer.end_ns or request.start_ns <= answer.start_ns
    )


def result_hash(body: bytes, rules: SystemPolicy) -> int | None:
    activity = _reading(parse_turn(body), rules).activity
    return None if activity is None else activity.result


def make_turn(node: Node, body: bytes, evidence: list[int], rules: SystemPolicy) -> Arrival:
    """`evidence` is the results of calls whose own turn has gone already."""
    arrival = parse_turn(body)
    if node.answer is None and node.agent == arrival.turn.agent and not evidence:
        return arrival
    # Each part is read alone, because either may have lost its text before the log.
    reading = _reading(arrival, rules)
    data = orjson.loads(body)
    data["agent"], data["span"]["named"] = node.agent, node.named
    if node.answer is not None:
        _join_fields(data, orjson.loads(node.answer))
        reading = _join_readings(reading, _reading(parse_turn(node.answer), rules))
    if evidence:
        reading.evidence = (*reading.evidence, *evidence)[:MAX_EVIDENCE_IDS]
    if "reading" in data:
        data["reading"] = msgspec.to_builtins(reading)
    joined = validate_turn(data)
    joined.reading = reading
    return joined


def _reading(arrival: Arrival, rules: SystemPolicy) -> Reading:
    return arrival.reading or read_turn(arrival.turn, rules)


def _join_fields(step: dict[str, Any], execution: dict[str, Any]) -> None:
    # The request's arguments are the model's own; an execution's may be a bare value or have defaults added.
    step["tool"] = {**(execution.get("tool") or {}), **(step.get("tool") or {})}
    if (latency := execution.get("latency_s")) is not None:
        step["latency_s"] = min(float(step.get("latency_s") or 0) + float(latency), 1e9)
    if execution.get("clipped"):
        step["clipped"] = {**execution["clipped"], **(step.get("clipped") or {})}
    for key in ("belief", "final", "reading"):
        if key in execution:
            step.setdefault(key, execution[key])


def _join_readings(step: Reading, execution: Reading) -> Reading:
    asked, done = step.activity or Activity(), execution.activity or Activity()
    step.activity = msgspec.structs.replace(done, call=done.call if asked.call is None else asked.call)
    step.readable = step.readable or execution.readable
    step.evidence = (*step.evidence, *execution.evidence)[:MAX_EVIDENCE_IDS]
    if execution.has_belief and not step.has_belief:
        for name in ("has_belief", "confidence", "rescaled", "claim", "claim_value", "stance"):
            setattr(step, name, getattr(execution, name))
    return step
