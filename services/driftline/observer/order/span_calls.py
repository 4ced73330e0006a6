"""A tool call shows twice, as the model's request and as its execution. Together they are one turn."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import orjson

from driftline.events.parsing import Arrival, arrival_of, parse_turn, validate_turn
from driftline.events.policy import SystemPolicy
from driftline.events.reading import MAX_EVIDENCE_IDS, Reading
from driftline.observer.order.span_tree import Node
from driftline.observer.reading.read import join_readings, read_turn


def pair_calls(nodes: list[Node], one_clock: bool) -> Iterator[tuple[Node, Node]]:
    """Each request with its execution, and with its result as the next step was given it."""
    answers = [node for node in nodes if node.role in ("tool", "result") and not node.answered]
    if not answers:
        return
    by_call, by_tool = defaultdict[int | None, list[Node]](list), defaultdict[int | None, list[Node]](list)
    for node in nodes:
        if node.is_request:
            by_call[node.call].append(node)
            by_tool[node.tool].append(node)
    for answer in sorted(answers, key=lambda node: (node.role == "result", node.end_ns, node.count)):
        same_id = [] if answer.call is None else by_call[answer.call]
        candidates = same_id or by_tool[answer.tool]
        if not same_id and answer.call is not None and answer.role == "result":
            candidates = [each for each in candidates if each.call is None]
        fitting = [each for each in candidates if _can_answer(answer, each)]
        if not fitting and not one_clock and answer.role == "tool" and len(same_id) == 1:
            fitting = same_id
        if (request := _meant(answer, fitting, by_id=bool(same_id))) is not None:
            answer.answered = True
            yield request, answer


def pair_leftovers(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """An execution with no id that overtook its request took another's, which left one of each over."""
    asked = [node for node in nodes if node.is_request and node.turn and not node.executed]
    for node in nodes:
        if node.role == "tool" and node.turn and node.call is None and not node.answered:
            request = next((each for each in asked if each.tool == node.tool and not each.executed), None)
            if request is not None:
                node.answered = request.executed = True
                yield request, node


def _meant(answer: Node, fitting: list[Node], by_id: bool) -> Node | None:
    """Scripted models use one id again and again, so the latest request before the answer is meant."""
    candidates = before = [each for each in fitting if each.end_ns <= answer.end_ns]
    if answer.role == "tool":
        if not by_id:
            latest = max((each.end_ns for each in before), default=0)
            before = [each for each in before if each.end_ns == latest]
        # Where the tool runs inside the model's span, that span is its request.
        parents = [each for each in fitting if each.id == answer.parent]
        around = [each for each in fitting if each.end_ns > answer.end_ns]
        strange = not by_id and answer.call is not None
        for group in (parents, before, around):
            if candidates := [each for each in group if not each.executed and (each.is_open or not strange)]:
                break
    return max(candidates, key=lambda each: (each.end_ns, each.is_open, -each.count), default=None)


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
            if step is not None and step.lost and step.body is not None and not step.executed:
                node.answered = True
                yield step, node


def _can_answer(answer: Node, request: Node) -> bool:
    if answer.role == "result":
        return request.end_ns < answer.end_ns and request.id != answer.id
    # Some frameworks run the tool inside the model's span.
    return request.tool == answer.tool and (
        request.end_ns <= answer.end_ns or request.start_ns <= answer.start_ns
    )


def result_hash(body: bytes, rules: SystemPolicy) -> int | None:
    activity = _reading(parse_turn(body), rules).activity
    return None if activity is None else activity.result


def make_turn(node: Node, body: bytes, evidence: list[int], rules: SystemPolicy) -> Arrival:
    """`evidence` is the results of calls whose own turn has gone already."""
    arrival = arrival_of(data := orjson.loads(body), body)
    # Each part is read alone, because either may have lost its text before the log.
    reading = _reading(arrival, rules)
    if node.answer is not None or node.agent != arrival.turn.agent or evidence:
        data["agent"], data["span"]["named"] = node.agent, node.named
        if node.answer is not None:
            execution = orjson.loads(node.answer)
            reading = join_readings(reading, _reading(arrival_of(execution, node.answer), rules))
            _join_fields(data, execution)
        if evidence:
            reading.evidence = (*reading.evidence, *evidence)[:MAX_EVIDENCE_IDS]
        if "reading" in data:
            data["reading"] = msgspec.to_builtins(reading)
        arrival = validate_turn(data)
    if node.is_request and node.is_open and reading.activity is not None:
        # A result that never came is unknown, so the call is like no other.
        reading.activity.call = None
    arrival.reading = reading
    return arrival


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
