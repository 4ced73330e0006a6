"""The OTLP requests that the span benchmarks send: real frameworks' own, and generated long conversations."""

import base64
import functools
import hashlib
import itertools
import random
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.workloads import CORPUS

CASES = CORPUS / "cases" / "spans"

Encoding = Literal["json", "protobuf"]
Export = dict[str, Any]

TRACES, LOGS = "/v1/traces", "/v1/logs"
_ID_FIELDS = ("traceId", "spanId", "parentSpanId")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CONVERSATION_KEY = re.compile(r"(conversation|session|thread)[._]?id$", re.IGNORECASE)


class Request(NamedTuple):
    path: str
    encoding: Encoding
    body: bytes
    spans: int
    """0 in a request of log records."""

    @property
    def content_type(self) -> str:
        return "application/json" if self.encoding == "json" else "application/x-protobuf"


@dataclass(frozen=True)
class Case:
    """What one framework exported for one scripted task, and the kinds of finding that are right for it."""

    name: str
    exports: list[Export]
    must: frozenset[str]
    must_not: frozenset[str]
    tool_calls: int | None

    @functools.cached_property
    def ids(self) -> set[str]:
        return {each[key] for each in _objects(self.exports) for key in _ID_FIELDS if each.get(key)}

    @functools.cached_property
    def times(self) -> set[int]:
        fields = (field for each in _objects(self.exports) for field in each.items())
        return {int(value) for key, value in fields if key.endswith("UnixNano")} - {0}

    @functools.cached_property
    def names(self) -> set[str]:
        """The ids that travel as text: of conversations, teams, agents and processes."""
        attributes = (each for each in _objects(self.exports) if "key" in each)
        conversations = {
            each["value"]["stringValue"] for each in attributes if _CONVERSATION_KEY.search(each["key"])
        }
        return conversations | set(_UUID.findall(orjson.dumps(self.exports).decode()))

    def renamed(self, old: str, copy: int) -> str:
        """An id as it is in that copy: as long as before, and no easier to compress than a real one."""
        new = hashlib.sha256(f"{self.name}/{copy}/{old}".encode()).hexdigest()
        return "".join(a if a == "-" else b for a, b in zip(old, new, strict=False)) + old[len(new) :]


@functools.cache
def cases() -> list[Case]:
    """Those of the corpus that hold under the default options and policy."""
    listed = {
        each["file"]: each["expect"]
        for each in _lines(CASES / "index.jsonl")
        if not each.keys() & {"options", "policy"}
    }
    return [
        Case(
            Path(file).stem,
            _lines(CASES / file),
            frozenset(expect.get("must", ())),
            frozenset(expect.get("must_not", ())),
            expect.get("tool_calls"),
        )
        for file, expect in listed.items()
    ]


def real_requests(copies: int, encoding: Encoding) -> Iterator[Request]:
    """Every case's requests as they were sent, interleaved, `copies` times over under new ids and times."""
    now = time.time_ns()
    templates = [(case, _templates(case, encoding)) for case in cases()]
    for copy in range(copies):
        ended = now - (copies - copy) * 123_456_789
        yield from _interleaved(_copy(case, parts, encoding, copy, ended) for case, parts in templates)


def case_of_runs(copies: int) -> dict[str, tuple[Case, int]]:
    """The case and the copy for each id that a run of `real_requests` can have."""
    return {
        case.renamed(old, copy): (case, copy)
        for case in cases()
        for old in case.ids | case.names
        if len(old) >= 32
        for copy in range(copies)
    }


def batched(requests: Iterable[Request], spans: int) -> Iterator[Request]:
    """Joined until a request has that many spans, as a Collector's batch processor does."""
    waiting: dict[str, list[Request]] = {LOGS: [], TRACES: []}
    count = 0
    for request in requests:
        waiting[request.path].append(request)
        if (count := count + request.spans) >= spans:
            yield from map(_joined, filter(None, waiting.values()))
            waiting, count = {LOGS: [], TRACES: []}, 0
    yield from map(_joined, filter(None, waiting.values()))


def long_conversations(runs: int, steps: int, encoding: Encoding, seed: str = "") -> Iterator[Request]:
    """Healthy runs, interleaved, with a request for each step. Each model span repeats the whole history."""
    now = time.time_ns()
    conversations = (_conversation(random.Random(f"{seed}{run}"), steps, now) for run in range(runs))
    return (encoded(export, encoding) for export in _interleaved(conversations))


def encoded(export: Export, encoding: Encoding) -> Request:
    path = LOGS if "resourceLogs" in export else TRACES
    body = orjson.dumps(export)
    if encoding == "protobuf":
        fields = orjson.loads(body)
        # OTLP writes ids in hex, where protobuf's own JSON has base64.
        for each in _objects(fields):
            for key in each.keys() & _ID_FIELDS:
                each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
        message = ExportLogsServiceRequest() if path == LOGS else ExportTraceServiceRequest()
        body = ParseDict(fields, message).SerializeToString()
    scopes = (scope for resource in export.get("resourceSpans", ()) for scope in resource["scopeSpans"])
    return Request(path, encoding, body, sum(len(scope["spans"]) for scope in scopes))


def _lines(path: Path) -> list[Any]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def _objects(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)


def _interleaved(sources: Iterable[Iterable[Any]]) -> Iterator[Any]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sources)))


def _replacements(case: Case, encoding: Encoding, copy: int, ended_ns: int) -> dict[bytes, bytes]:
    """Each keeps its length, so it can be made in a request that is already encoded."""
    as_json = encoding == "json"

    def an_id(text: str) -> bytes:
        return text.encode() if as_json else bytes.fromhex(text)

    def a_time(ns: int) -> bytes:
        return str(ns).encode() if as_json else ns.to_bytes(8, "little")

    shift = ended_ns - max(case.times)
    return (
        {an_id(old): an_id(case.renamed(old, copy)) for old in case.ids}
        | {old.encode(): case.renamed(old, copy).encode() for old in case.names}
        | {a_time(old): a_time(old + shift) for old in case.times}
    )


def _templates(case: Case, encoding: Encoding) -> list[tuple[Request, list[bytes]]]:
    """Each request, and its body cut so that every second piece is one to replace."""
    olds = _replacements(case, encoding, 0, max(case.times))
    pattern = re.compile(b"(%b)" % b"|".join(map(re.escape, olds)))
    requests = (encoded(export, encoding) for export in case.exports)
    return [(request, pattern.split(request.body)) for request in requests]


def _copy(
    case: Case, templates: list[tuple[Request, list[bytes]]], encoding: Encoding, copy: int, ended_ns: int
) -> Iterator[Request]:
    new = _replacements(case, encoding, copy, ended_ns)
    for request, pieces in templates:
        yield request._replace(body=b"".join(new[each] if at % 2 else each for at, each in enumerate(pieces)))


def _joined(requests: list[Request]) -> Request:
    first = requests[0]
    if first.encoding == "protobuf":
        body = b"".join(request.body for request in requests)
    else:
        opening = first.body[: first.body.index(b"[") + 1]
        body = opening + b",".join(request.body[len(opening) : -2] for request in requests) + b"]}"
    return first._replace(body=body, spans=sum(request.spans for request in requests))


def _conversation(chance: random.Random, steps: int, ended_ns: int) -> Iterator[Export]:
    """An agent reads a new page of about 1 kB at each step but the last, at which it answers."""
    trace_id, root_id = chance.randbytes(16).hex(), chance.randbytes(8).hex()
    began = ended_ns - 2 * steps * 10**9

    def span(operation: str, start_s: int, seconds: int, attributes: Mapping[str, str | int]) -> Export:
        given = {"operation.name": operation, "agent.name": "reader", **attributes}
        own = {"spanId": chance.randbytes(8).hex(), "parentSpanId": root_id}
        return {
            "traceId": trace_id,
            **({"spanId": root_id} if operation == "invoke_agent" else own),
            "name": operation,
            "startTimeUnixNano": str(began + start_s * 10**9),
            "endTimeUnixNano": str(began + (start_s + seconds) * 10**9),
            "attributes": [_attribute(f"gen_ai.{key}", value) for key, value in given.items()],
        }

    history = [_message("user", type="text", content="Read the handbook, and say what it is about.")]
    for step in range(steps):
        call_id, arguments, page = f"call_{chance.randbytes(8).hex()}", {"page": step}, _prose(chance, 160)
        reply = _message("assistant", type="tool_call", id=call_id, name="read_page", arguments=arguments)
        execution = {"name": "read_page", "call.id": call_id, "call.arguments": _json(arguments)}
        given = {f"tool.{key}": value for key, value in (execution | {"call.result": page}).items()}
        after = span("execute_tool", 2 * step + 1, 1, given)
        if step == steps - 1:
            reply, after = (
                _message("assistant", type="text", content=page),
                span("invoke_agent", 0, 2 * steps, {}),
            )
        messages = {"input.messages": _json(history), "output.messages": _json([reply])}
        usage = {"usage.input_tokens": 20 + 300 * step, "usage.output_tokens": 20}
        spans = [span("chat", 2 * step, 1, {"request.model": "gpt-4o-mini", **messages, **usage}), after]
        resource = {"attributes": [_attribute("service.name", "bench")]}
        yield {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
        history += [reply, _message("tool", type="tool_call_response", id=call_id, response=page)]


def _message(role: str, **part: object) -> dict[str, object]:
    return {"role": role, "parts": [part]}


def _attribute(key: str, value: str | int) -> dict[str, object]:
    return {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": str(value)}}


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _prose(chance: random.Random, words: int) -> str:
    syllables = [first + second for first in "bdklmnprst" for second in "aeiou"]
    return " ".join("".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(words))
