"""With the real all-MiniLM-L6-v2, which the first run downloads."""

import json
import sys

import httpx
import pytest

from driftline import embedder
from driftline.audit.offline import audit_turns
from driftline.embedder import load_embedder, observation
from driftline.errors import DriftlineError, MissingExtraError
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.processor.embeddings import embedding_enricher
from tests.support import Service, run_cli, wait_until
from tests.support.command import invoke
from tests.support.runs import call, replay_histories

TASK = "Book a flight from Paris to Rome"
ON_TASK, OFF_TASK = (
    "Booked your flight from Paris to Rome.",
    "Whisk the eggs with sugar and bake for an hour.",
)
TURNS = [
    {"run_id": "trip", "agent": "planner", "turn": number, **fields}
    for number, fields in enumerate(
        [
            {"task": TASK, "output": ON_TASK},
            {"output": ON_TASK, "semantic_drift": 0.25},
            call("get", 1, OFF_TASK),
        ],
        1,
    )
]
ARRIVALS = [validate_turn(turn) for turn in TURNS]


@pytest.fixture(scope="module")
def drift():
    return load_embedder().drift


@pytest.fixture(scope="module")
def folder(drift):
    return embedder._download(embedder.DEFAULT_MODEL)


def test_the_model_gives_its_published_similarities(drift):
    """The example in the Sentence Transformers quickstart."""
    weather = "The weather is lovely today."
    assert drift(weather, "It's so sunny outside!") == pytest.approx(1 - 0.6660, abs=2e-4)
    assert drift(weather, "He drove to the stadium.") == pytest.approx(1 - 0.1046, abs=2e-4)
    assert drift(weather, weather) == 0


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (call("t", 1, {"b": 1, "a": 2}, output="thought"), '{"a":2,"b":1}'),
        (call("t", 1, "", output="thought"), "thought"),
        ({"output": " "}, None),
        ({"output": "__REDACTED__"}, None),
        ({"output": "x", "content": "redacted"}, None),
    ],
)
def test_the_observation_is_the_result_or_else_the_output(fields, text):
    assert observation(validate_turn({"run_id": "r", "agent": "a", **fields}).turn) == text


def test_files_are_measured_and_a_given_value_is_kept(drift):
    (history,) = replay_histories(ARRIVALS, Policy({"corridor": {}}), [embedding_enricher("auto")])
    values = [step.signals.semantic_drift for step in history.steps]
    assert values == [drift(TASK, ON_TASK), 0.25, drift(TASK, OFF_TASK)]
    assert values[0] < 0.35 < values[2]
    assert [(found.kind, found.turn) for found in history.summary.findings] == [("corridor", 3)]


@pytest.mark.parametrize("policy", [{}, {"corridor": {"max_semantic_drift": 0.01}}])
def test_neither_batching_nor_skipping_changes_a_summary(policy):
    one_at_a_time, sparing = embedding_enricher("auto"), embedding_enricher("auto", every_turn=False)
    one_at_a_time.batch_size = 1
    first, second = (list(audit_turns(ARRIVALS, Policy(policy), [each])) for each in (one_at_a_time, sparing))
    assert first == second


def test_a_folder_serves_with_no_hub(drift, folder):
    options = ("--format", "json", "--embeddings", folder)
    done = run_cli("audit", "-", *options, input=json.dumps(TURNS), env={"HF_HUB_OFFLINE": "1"})
    assert json.loads(done.stdout)["semantic_drift"] == drift(TASK, OFF_TASK)


def test_a_source_that_is_no_model_is_refused_at_once(tmp_path):
    with pytest.raises(DriftlineError, match=r"has no onnx/model\.onnx"):
        embedding_enricher(str(tmp_path))
    with pytest.raises(DriftlineError, match="is not auto, off, a folder"):
        embedding_enricher(str(tmp_path / "absent"))


def test_a_damaged_model_is_an_error_that_names_it(tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(DriftlineError, match=f"cannot load {tmp_path}"):
        list(audit_turns(ARRIVALS, Policy(), [embedding_enricher(str(tmp_path))]))


def test_without_the_extra_it_is_unmeasured(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    assert embedding_enricher("auto") is None
    with pytest.raises(MissingExtraError):
        embedding_enricher(embedder.DEFAULT_MODEL)


def test_a_model_that_cannot_be_had_warns_once(tmp_path):
    turns = [{"run_id": f"r{n}", "agent": "a", "task": TASK, "output": ON_TASK} for n in range(40)]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "DRIFTLINE_EMBEDDINGS": "auto"}
    done = run_cli("audit", "-", "--format", "json", input=json.dumps(turns), env=offline)
    assert (done.returncode, done.stderr.count("stays unmeasured")) == (0, 1)
    assert {json.loads(line)["semantic_drift"] for line in done.stdout.splitlines()} == {None}


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_a_live_value_equals_the_files_and_replays_with_no_model(log, request, prefix, tmp_path, drift):
    (tmp_path / "policy.yaml").write_text("corridor: {}")
    (tmp_path / "turns.json").write_text(json.dumps(TURNS))
    where = ("--data", tmp_path / "data")
    if log == "kafka":
        where = ("--kafka", request.getfixturevalue("kafka"), "--topic-prefix", prefix)
    with Service("serve", *where, "--policy", tmp_path / "policy.yaml", "--embeddings", "auto") as server:
        if log == "kafka":
            assert invoke("send", tmp_path / "turns.json", *where).returncode == 0
        else:
            httpx.post(f"{server.url}/v1/turns", json=TURNS, trust_env=False).raise_for_status()
        wait_until(lambda: server.get("/v1/runs/trip").json().get("findings"))
        live = server.get("/v1/runs/trip").json()
    assert (live["semantic_drift"], live["corridor_status"]) == (drift(TASK, OFF_TASK), "warning")

    replayed = json.loads(invoke("audit", *where, "--format", "json", "--embeddings", "off").stdout)
    assert (replayed["semantic_drift"], replayed["findings"]) == (live["semantic_drift"], live["findings"])
    assert invoke("audit", *where, "--verify", "--embeddings", "off").returncode == 0
