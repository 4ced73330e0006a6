"""LangSmith's runs, as its API gives them or its client sends them. A trace is one of our runs."""

from typing import Any

from driftline.formats.logs.base import Json
from driftline.formats.logs.traces import Trace, TraceLog, TraceStep
from driftline.formats.logs.usage import Usage, read_usage
from driftline.formats.values import as_object, first_label, objects

_USAGE = ("usage_metadata", "token_usage", "usage")
_MAX_USAGE_DEPTH = 7


class LangSmith(TraceLog):
    name = "LangSmith"

    @staticmethod
    def matches(record: Json) -> bool:
        return _is_run(record) or any(map(_is_run, _batch(record)[:1]))

    def read(self, record: Json) -> None:
        for run in [record] if _is_run(record) else _batch(record):
            self._gather(run, first_label(run, "trace_id", "id", "run_id") or self.file.stem)

    def _gather(self, run: Json, trace_id: str) -> None:
        run_id = first_label(run, "id", "run_id") or str(run.get("start_time"))
        unused = {"child_runs", "serialized", "events"}
        # A chain repeats its children's messages.
        if run.get("parent_run_id") and run.get("run_type") in ("chain", "prompt", "parser"):
            unused |= {"inputs", "outputs"}
        self.gather(trace_id, run_id, {key: value for key, value in run.items() if key not in unused})
        for child in objects(run.get("child_runs")):
            self._gather({"parent_run_id": run_id} | child, trace_id)

    def trace(self, records: dict[str, Json]) -> Trace:
        wrappers = {run.get("parent_run_id") for run in records.values() if run.get("run_type") == "llm"}
        steps, root, tags = [], None, {}
        for key, run in sorted(records.items(), key=lambda each: _order(each[1])):
            step = _step(key, run)
            if step.kind == "tool" or (step.kind == "model" and key not in wrappers):
                steps.append(step)
            if not run.get("parent_run_id"):
                root, metadata = step, _metadata(run)
                tags = {"release": metadata.get("revision_id"), "user": metadata.get("user_id")}
        return Trace(steps, root, tags)


def _is_run(record: Json) -> bool:
    if "run_type" in record:
        return "start_time" in record or "inputs" in record
    return "dotted_order" in record and "trace_id" in record


def _batch(record: Json) -> list[Json]:
    return (
        [*objects(record["post"]), *objects(record.get("patch"))]
        if isinstance(record.get("post"), list)
        else []
    )


def _order(run: Json) -> str:
    """The last part of `dotted_order` begins with the run's own start."""
    return str(run.get("dotted_order") or "").rpartition(".")[2] or str(run.get("start_time"))


def _metadata(run: Json) -> Json:
    return as_object(as_object(run.get("extra")).get("metadata") or run.get("metadata"))


def _step(key: str, run: Json) -> TraceStep:
    metadata, extra = _metadata(run), as_object(run.get("extra"))
    step = TraceStep(
        "other", key, first_label(run, "name"), run.get("start_time"), run.get("inputs"), run.get("outputs")
    )
    step.error, step.agent = run.get("error"), first_label(metadata, "lc_agent_name", "langgraph_node")
    step.ended = "end_time" in run
    if run.get("run_type") == "llm":
        step.kind, step.usage = "model", _usage(run)
        step.model = first_label(
            as_object(extra.get("invocation_params")) | metadata, "ls_model_name", "model"
        )
    elif run.get("run_type") == "tool":
        step.kind, step.call_id = "tool", first_label(extra, "tool_call_id")
        step.agent = first_label(metadata, "lc_agent_name")
    return step


def _usage(run: Json) -> Usage:
    level: list[Any] = [run.get("outputs"), _metadata(run)]
    found: list[Json] = []
    for _ in range(_MAX_USAGE_DEPTH):
        holders = [each for each in level if isinstance(each, dict)]
        found += holders
        level = [item for each in level if isinstance(each, list) for item in each]
        level += [value for each in holders for value in each.values()]
    usage = next((each[key] for key in _USAGE for each in found if as_object(each.get(key))), run)
    return read_usage(usage, run.get("total_cost"))
