import json
import random

import pytest

from driftline.cli.inputs.files import InputFiles
from driftline.events.policy import Policy
from driftline.formats import scanner
from driftline.formats.options import ReadOptions
from tests.formats.samples import TRACE, jaeger, lines, otlp, read, save, steps, tempo
from tests.support.runs import replay_histories

FORMATS = {
    "otlp": otlp,
    "tempo": tempo,
    "jaeger": jaeger,
    "tempo v2": lambda spans: {"trace": otlp(spans)},
    "an array of documents": lambda spans: [otlp([span]) for span in spans],
    "the collector's file": lambda spans: lines(otlp([span]) for span in spans),
    "sorted keys": lambda spans: json.dumps(tempo(spans), sort_keys=True),
}


def runs(*paths, options=None):
    files = InputFiles(paths, options)
    return replay_histories(files, Policy()), files.problems


def said(history):
    return [(step.turn.agent, step.turn.output) for step in history.steps]


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("form", FORMATS)
def test_spans_in_any_order_give_the_run_in_order(tmp_path, monkeypatch, form, split):
    if split:
        monkeypatch.setattr(scanner, "SPLIT_ABOVE_BYTES", 200)
    spans = steps(5)
    random.Random(1).shuffle(spans)
    (run,), problems = runs(save(tmp_path / "spans.json", FORMATS[form](spans)))
    assert (run.summary.run_id, run.summary.system, problems) == (TRACE, "shop", 0)
    assert said(run) == [("buyer", f"step {number}") for number in range(1, 6)]


def test_a_trace_longer_than_the_reorder_window_loses_nothing(tmp_path):
    (run,), _ = runs(save(tmp_path / "spans.json", json.dumps(otlp(steps(2500)[::-1]))))
    assert said(run) == [("buyer", f"step {number}") for number in range(1, 2501)]


def test_a_trace_may_cross_files(tmp_path):
    spans = steps(4)
    (run,), _ = runs(save(tmp_path / "a", otlp(spans[3:])), save(tmp_path / "b", otlp(spans[:3])))
    assert said(run) == [("buyer", f"step {number}") for number in range(1, 5)]


def test_a_conversation_joins_traces(tmp_path):
    path = save(tmp_path / "spans.json", otlp(steps(2) + steps(2, trace="7c" * 16)))
    assert len(runs(path)[0]) == 2
    (run,), _ = runs(path, options=ReadOptions(run_from="conversation"))
    assert (run.summary.run_id, run.summary.turns) == ("talk-1", 4)


def test_a_bad_span_costs_only_itself(tmp_path):
    export = jaeger(steps(3))
    export["data"][0]["spans"][2]["startTime"] = "noon"
    (run,), problems = runs(save(tmp_path / "spans.json", export))
    assert (said(run), problems) == ([("buyer", "step 1"), ("buyer", "step 3")], 1)


def test_a_cut_off_export_gives_its_whole_spans(tmp_path):
    (run,), problems = runs(save(tmp_path / "spans.json", json.dumps(otlp(steps(3)), indent=2)[:-300]))
    assert (len(run.steps), problems) == (2, 1)


def test_spans_without_content_get_advice_once(tmp_path):
    spans = [(*span[:-1], {"gen_ai.operation.name": "chat"}) for span in steps(1) + steps(1, "7c" * 16)]
    _, (remark,) = read(tmp_path / "spans.json", otlp([spans[1], spans[3]]))
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in remark.reason
    assert not remark.skipped
