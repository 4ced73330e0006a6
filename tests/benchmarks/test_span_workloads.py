import orjson
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.span_workloads import batched, case_of_runs, cases, long_conversations, real_requests
from benchmarks.speed.bench import Bench
from benchmarks.speed.builds import THIS_TREE, BenchError
from benchmarks.speed.server import Outcome, through_server
from benchmarks.speed.spans import check_findings, wrong_cases


def spans_of(requests):
    exports = (ExportTraceServiceRequest.FromString(request.body) for request in requests if request.spans)
    return [
        span
        for export in exports
        for resource in export.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


async def test_both_encodings_give_each_copy_its_own_runs_with_the_expected_findings(tmp_path, corpus):
    runs, found = case_of_runs(2), {}
    for encoding in ("json", "protobuf"):
        requests = list(batched(real_requests(2, encoding), 512))
        summaries = (await through_server(Bench(tmp_path, [THIS_TREE]), THIS_TREE, requests)).summaries
        assert wrong_cases(summaries, 2) == {}
        found[encoding] = {
            run_id: [(finding["kind"], finding["turn"]) for finding in run["findings"]]
            for run_id, run in summaries.items()
            if run_id in runs
        }
    assert found["json"] == found["protobuf"]
    assert any(found["json"].values())


def test_copies_share_no_id_and_no_time(corpus):
    requests = list(real_requests(2, "protobuf"))
    first, second = requests[: len(requests) // 2], requests[len(requests) // 2 :]
    for field in ("trace_id", "span_id", "end_time_unix_nano"):
        ours, theirs = ({getattr(span, field) for span in spans_of(copy)} for copy in (first, second))
        assert ours and ours.isdisjoint(theirs)
    sent = b"".join(request.body for request in requests)
    assert not [name for case in cases() for name in case.names if name.encode() in sent]


def test_a_server_that_found_nothing_fails_the_benchmark(tmp_path, corpus):
    summaries = {run_id: {"findings": [], "tool_calls": 0} for run_id in case_of_runs(1)}
    with pytest.raises(BenchError, match="no loop finding"):
        check_findings(Bench(tmp_path, [THIS_TREE]), THIS_TREE, Outcome(summaries=summaries), 1)


def test_each_model_span_of_a_long_conversation_repeats_its_history():
    histories = [
        orjson.loads(attribute.value.string_value)
        for span in spans_of(batched(long_conversations(1, 4, "protobuf"), 3))
        for attribute in span.attributes
        if attribute.key == "gen_ai.input.messages"
    ]
    assert [len(history) for history in histories] == [1, 3, 5, 7]
    assert all(history == histories[-1][: len(history)] for history in histories)
