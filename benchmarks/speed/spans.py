"""Spans from end to end: from a request, through a real server, to the findings."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from benchmarks.span_workloads import (
    Encoding,
    Request,
    batched,
    case_of_runs,
    cases,
    long_conversations,
    real_requests,
)
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import THIS_TREE, BenchError, Build
from benchmarks.speed.server import Outcome, through_server

RATE = "Spans a CPU second"
PEAK = "Peak memory, MB"

# An OpenTelemetry SDK's largest batch.
BATCH_SPANS = 512
_ENCODINGS: dict[Encoding, str] = {"json": "JSON", "protobuf": "protobuf"}


def real_spans(bench: Bench) -> None:
    if not bench.has_corpus("cases/spans"):
        return
    bench.note(
        "The copies differ only in ids and times, so they compress better than as many real runs would."
    )
    for kafka in (False, True):
        for encoding in _ENCODINGS:
            _measure(bench, kafka, encoding, bench.sized(10), in_batches=True)
        _measure(bench, kafka, "protobuf", bench.sized(4), in_batches=False)


def _measure(bench: Bench, kafka: bool, encoding: Encoding, copies: int, in_batches: bool) -> None:
    requests = list(real_requests(copies, encoding))
    if in_batches:
        requests = list(batched(requests, BATCH_SPANS))
    spans = sum(request.spans for request in requests)

    async def trial(build: Build) -> Figures:
        outcome = await through_server(bench, build, requests, kafka)
        check_findings(bench, build, outcome, copies)
        return {
            RATE: spans / outcome.usage.cpu_s,
            PEAK: outcome.usage.peak_mb,
            "Disk over input": outcome.disk_bytes / outcome.bytes_sent,
        }

    how = f"{BATCH_SPANS} a request" if in_batches else f"as sent, {spans / len(requests):.1f} a request"
    load = f"{spans:,} spans in {_ENCODINGS[encoding]}, {how}, {'Kafka' if kafka else 'embedded'}"
    bench.measure(load, trial, headlines=[RATE])


def check_findings(bench: Bench, build: Build, outcome: Outcome, copies: int) -> None:
    """This tree must be right. An earlier commit may have read the same spans otherwise."""
    if wrong := wrong_cases(outcome.summaries, copies):
        if build == THIS_TREE:
            raise BenchError("wrong results: " + "; ".join(f"{name}: {why}" for name, why in wrong.items()))
        bench.note(
            f"{build.name} finds other things in these spans: it has other findings or counts of tool calls "
            f"than expected in {len(wrong)} of the {len(cases())} cases."
        )


def wrong_cases(summaries: Mapping[str, Mapping[str, Any]], copies: int) -> dict[str, str]:
    """By its name, what is wrong with any copy of a case."""
    runs = defaultdict[tuple[str, int], list[Mapping[str, Any]]](list)
    for run_id, (case, copy) in case_of_runs(copies).items():
        if run_id in summaries:
            runs[case.name, copy].append(summaries[run_id])
    wrong = {}
    for case, copy in itertools.product(cases(), range(copies)):
        found = runs[case.name, copy]
        kinds = {finding["kind"] for run in found for finding in run["findings"]}
        calls = sum(run.get("tool_calls") or 0 for run in found)
        faults = [f"no {kind} finding" for kind in case.must - kinds]
        faults += [f"a false {kind} finding" for kind in case.must_not & kinds]
        if case.tool_calls not in (None, calls):
            faults.append(f"{calls} tool calls, not {case.tool_calls}")
        if faults or not found:
            wrong[case.name] = ", ".join(faults) if found else "no run"
    return wrong


def conversations(bench: Bench) -> None:
    """Both loads have about the same bytes, so a cost that grew faster than they do would show."""
    for runs, steps in ((bench.sized(180), 20), (bench.sized(2), 200)):
        requests = list(long_conversations(runs, steps, "protobuf"))
        load = f"Runs of {steps} steps, {sum(len(each.body) for each in requests) / 1e6:,.0f} MB"
        bench.measure(load, partial(_conversation_trial, bench, requests, runs, steps))


async def _conversation_trial(
    bench: Bench, requests: list[Request], runs: int, steps: int, build: Build
) -> Figures:
    outcome = await through_server(bench, build, requests)
    whole = sum(run["turns"] == steps and run["status"] == "ok" for run in outcome.summaries.values())
    if whole != runs:
        problem = f"{build.name} has only {whole} of {runs} runs as `ok` with {steps} turns."
        if build == THIS_TREE:
            raise BenchError(problem)
        bench.note(problem)
    return {
        "CPU for each MB, ms": 1000 * outcome.usage.cpu_s / (outcome.bytes_sent / 1e6),
        "CPU for each step, ms": 1000 * outcome.usage.cpu_s / (runs * steps),
        PEAK: outcome.usage.peak_mb,
        "Disk over input": outcome.disk_bytes / outcome.bytes_sent,
        "Disk for each step, kB": outcome.disk_bytes / 1000 / (runs * steps),
    }
