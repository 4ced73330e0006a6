"""One call may show several times: to a framework's instrumentor, to its client's, and as log records."""

from collections import defaultdict
from collections.abc import Iterator

import orjson

from driftline.observer.order.span_tree import Node, Tree
from driftline.observer.order.span_window import Named, SpanWindow

# What is compared must all come from one record. The rest is taken from whichever has it.
_NEVER_BORROWED = frozenset(("output", "tool", "content", "reading", "clipped", "belief"))


def place_logged(nodes: list[Node]) -> None:
    """Gives log records the place in the trace that their span has."""
    spans = {node.id: node for node in nodes if not node.logged and node.role in ("model", "echo")}
    for node in nodes:
        if not node.placed and (span := spans.get(node.id)) is not None:
            node.start_ns, node.end_ns, node.placed = span.start_ns, span.end_ns, True
            node.ancestors, node.rooted = span.ancestors, span.rooted
            node.response = node.response or span.response


def merge_twins(window: SpanWindow, tree: Tree) -> list[Named]:
    """Of the records of one call, the first that has content makes the turn."""
    named = []
    for pair in list(_twins(tree)):
        if all(node.role != "echo" for node in pair):
            kept, echo = sorted(pair, key=_rank)
            named += _merge(window, tree, kept, echo)
    for prompt in window.waiting:
        if prompt.role == "prompt" and prompt.body and (step := _standing_for(prompt.id, tree)) is not None:
            _borrow(step, prompt)
            prompt.body = None
    return named


def _twins(tree: Tree) -> Iterator[tuple[Node, Node]]:
    by_response = defaultdict[int, list[Node]](list)
    own_spans = {node.id: node for node in tree.spans if not node.logged}
    ancestors = b"".join(node.ancestors for node in tree.spans)
    nested = any(node.id in ancestors for node in tree.spans if node.role in ("model", "tool"))
    for node in tree.spans:
        if node.role not in ("model", "tool"):
            continue
        if node.logged and (span := own_spans.get(node.id)) is not None:
            twin = tree.find(span.twin) if span.role == "echo" else span
            if twin is not None and twin is not node and twin.role == "model":
                yield node, twin
        if nested:
            yield from ((node, outer) for outer in tree.wrappers(node))
        if node.response is not None and node.role == "model":
            # Scripted models and caches give one id to many responses.
            for other in by_response[node.response][-4:]:
                if node.start_ns < other.end_ns and other.start_ns < node.end_ns:
                    yield node, other
            by_response[node.response].append(node)


def _rank(node: Node) -> tuple[int, ...]:
    """The one with more to read is kept, and else the one that is further on."""
    hidden = node.blind and not node.answered
    return (
        hidden,
        hidden and node.tool is None,
        node.body is not None,
        not node.answered,
        node.end_ns,
        node.count,
    )


def _standing_for(span_id: bytes, tree: Tree) -> Node | None:
    """A span and its log record share one id, and either may be the echo."""
    node = tree.find(span_id)
    kept = node.twin if node is not None and node.role == "echo" else span_id
    return next((step for step in tree.steps if step.id == kept and step.role == "model"), None)


def _merge(window: SpanWindow, tree: Tree, kept: Node, echo: Node) -> list[Named]:
    if kept.role == "tool" and kept.blind and echo.body is not None and not echo.blind:
        echo.role = "result"
        return []
    if kept.tokens is None and echo.tokens is not None:
        # Tokens count when the record that has them is folded.
        if kept.body is not None and echo.body is not None:
            kept.tokens, kept.cost_usd = echo.tokens, echo.cost_usd
        else:
            window.amended.add_usage(echo)
            kept.tokens = 0
    _borrow(kept, echo, tokens=kept.tokens != 0)
    if echo.turn and echo.blind and not kept.blind:
        window.logs = True
        window.in_vain.clear()
    named = []
    for node in tree.nodes:
        if node.role in ("model", "request", "tool") and (node.id, node.logged) == (echo.id, echo.logged):
            window.take_back(node)
            node.role, node.twin = "result" if node.role == "request" else "echo", kept.id
            node.answered = True
        elif echo.named and not node.named and (node.id, node.logged) == (kept.id, kept.logged):
            named += window.name(node, echo.agent)
    return named


def _borrow(step: Node, other: Node, tokens: bool = False) -> None:
    if step.body is None or other.body is None:
        return
    own, offered = orjson.loads(step.body), orjson.loads(other.body)
    barred = _NEVER_BORROWED if tokens else _NEVER_BORROWED | {"tokens", "cost_usd"}
    if extra := {key: offered[key] for key in offered.keys() - barred if own.get(key) is None}:
        step.body = orjson.dumps(own | extra, option=orjson.OPT_SORT_KEYS)
