"""A file as people save it reads like a clean one, and a bad record costs only itself."""

import gzip
import io
import json
import re
import tracemalloc
import zipfile

import pytest

from driftline.errors import DriftlineError
from driftline.formats import cursor, source
from driftline.formats.options import ReadOptions
from tests.formats.samples import lines, read, save, turns
from tests.support.files import read_turns

TURNS = turns(4)
LINES = lines(TURNS)
ROWS = LINES.splitlines()


def with_trailing_commas(value):
    return re.sub(r"(\n *[}\]])", r",\1", json.dumps(value, indent=2))


LAYOUTS = {
    "lines": LINES,
    "no last newline": LINES.rstrip(),
    "blank lines": "\n \n" + LINES.replace("\n", "\n\t\n"),
    "crlf": LINES.replace("\n", "\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "bom": LINES.encode("utf-8-sig"),
    "files with boms, joined": lines(TURNS[:2]).encode("utf-8-sig") + lines(TURNS[2:]).encode("utf-8-sig"),
    "utf-16": LINES.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": LINES.encode("utf-16-be"),
    "utf-32": LINES.encode("utf-32"),
    "array": json.dumps(TURNS),
    "pretty array": json.dumps(TURNS, indent=2),
    "array without indents": json.dumps(TURNS, indent=0),
    "array with a last comma": "[\n" + ",\n".join(ROWS) + ",\n]",
    "trailing commas": with_trailing_commas(TURNS),
    "an envelope with trailing commas": with_trailing_commas({"turns": TURNS}),
    "lines with trailing commas": "".join(f"{row[:-1]},}}\n" for row in ROWS),
    "an array a line": lines([TURNS[:2], TURNS[2:]]),
    "documents": "".join(json.dumps(turn, indent=4) for turn in TURNS),
    "objects on one line": "".join(ROWS),
    "json sequence": "".join(f"\x1e{row}\n" for row in ROWS),
    "envelope": json.dumps({"total": 4, "turns": TURNS}, indent=1),
    "fence": f"```json\n{LINES}```\n",
    "gzip": gzip.compress(LINES.encode()),
    "gzip members": gzip.compress(lines(TURNS[:1]).encode()) + gzip.compress(lines(TURNS[1:]).encode()),
    "gzipped utf-16": gzip.compress(json.dumps(TURNS).encode("utf-16")),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.dat"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_turns(file, layout):
    assert read(file, LAYOUTS[layout]) == (TURNS, [])


@pytest.mark.parametrize("count", [1, 20_000])
def test_trailing_commas_go_and_those_in_texts_stay(file, count):
    many = [{"run_id": "r", "agent": "a", "output": 'say ",]" or ,} \\', "mine": [[1]]}] * count
    assert read(file, with_trailing_commas({"turns": many})) == (many, [])


def test_windows_1252_is_read_with_a_remark(file):
    found, (remark,) = read(file, LINES.encode("cp1252"))
    assert found == TURNS
    assert (remark.line, remark.skipped) == (1, False)
    assert "Windows-1252" in remark.reason


def test_one_record_in_another_encoding_spoils_no_other(file):
    found, (remark,) = read(file, lines(TURNS[:2]).encode() + lines(TURNS[2:]).encode("cp1252"))
    assert (found, remark.line) == (TURNS, 3)


def test_a_code_page_that_cannot_be_told_gets_the_remark(file):
    _, (remark,) = read(
        file, lines([{"run_id": "r", "agent": "a", "output": "東京です"}]).encode("shift-jis")
    )
    assert "save it as UTF-8" in remark.reason


def test_utf_16_that_is_cut_off_names_its_encoding(file):
    found, problems = read(file, LINES.encode("utf-16") + b"{")
    assert found == TURNS
    assert "not valid UTF-16" in problems[-1].reason


BAD_LINES = {
    "prose": (b"Traceback (most recent call last):", "starts with {"),
    "log line": (b"[2026-01-02 10:00] INFO started", "not JSON"),
    "cut in a text": (ROWS[0][:60].encode(), "cut off"),
    "cut after a colon": (b'{"run_id":', "cut off"),
    "cut after a comma": (b'{"run_id":"r1",', "cut off"),
    "lone brace": (b"{", "cut off"),
    "two last commas": (b'{"run_id":"r1","agent":"a",,}', "not JSON"),
    "python dict": (b"{'run_id': 'r1'}", "character 2"),
    "binary": (b"\xff\x80 garbage", "not JSON"),
    "half of gzip's mark": (b"\x1f oops", "not JSON"),
    "zeros": (b"oops" + b"\0" * 20, "not JSON"),
    "numbers": (b"[1, 2, 3]", "not a turn"),
    "another record": (b'{"level":"info"}', "run_id and agent"),
    "no agent": (b'{"run_id":"r1"}', "agent: Field required"),
    "no agent, with a prompt": (b'{"run_id":"r1","input":[{"role":"user","content":"x"}]}', "agent:"),
    "bad field": (b'{"run_id":"r1","agent":""}', "agent:"),
    "deep": (b'{"run_id":"r1","agent":"a","x":' + b"[" * 300 + b"]" * 300 + b"}", "nested"),
    "very deep": (b"[" * 100_000, "nested"),
}


@pytest.mark.parametrize("position", [0, 2, 4])
@pytest.mark.parametrize("kind", BAD_LINES)
def test_a_bad_line_is_named_and_the_rest_is_read(file, kind, position):
    bad, reason = BAD_LINES[kind]
    rows = [row.encode() for row in ROWS]
    found, (problem,) = read(file, b"\n".join([*rows[:position], bad, *rows[position:]]) + b"\n")
    assert found == TURNS
    assert str(problem).startswith(f"{file}:{position + 1}: ")
    assert reason in problem.reason


def test_each_of_several_bad_lines_is_named(file):
    found, problems = read(file, '{"a":\nnope\n\n' + LINES + "{{\n}}\n")
    assert found == TURNS
    assert [problem.line for problem in problems] == [1, 2, 8]
    assert "lines 8 to 9" in problems[2].reason


def test_a_broken_item_of_a_pretty_array_costs_only_itself(file):
    found, (problem,) = read(file, json.dumps(TURNS, indent=2).replace('"turn": 2', '"turn": two'))
    assert found == [TURNS[0], *TURNS[2:]]
    assert problem.line == 12
    assert "lines 8 to 13 are skipped" in problem.reason


def test_an_invalid_item_of_a_one_line_array_is_named_by_its_number(file):
    found, (problem,) = read(file, json.dumps([TURNS[0], {"run_id": "r1"}, TURNS[1]]))
    assert found == TURNS[:2]
    assert problem.reason.startswith("item 2: agent")


@pytest.mark.parametrize("layout", ["array", "pretty array", "envelope"])
def test_a_cut_off_document_gives_what_it_has(file, layout):
    found, (problem,) = read(file, LAYOUTS[layout][:-40])
    assert found == TURNS[:3]
    assert "cut off" in problem.reason


def test_a_cut_off_gzip_gives_what_it_has(file):
    many = turns(3000)
    packed = gzip.compress(lines(many).encode())
    found, problems = read(file, packed[: len(packed) // 2])
    assert len(found) > 1000
    assert found == many[: len(found)]
    assert "gzip data is cut off" in problems[-1].reason


def test_what_python_writes_for_a_missing_number_is_null(file):
    found, problems = read(file, '{"run_id":"r","agent":"a","latency_s":NaN,"output":"\\ud83d"}\n')
    assert (found[0]["latency_s"], found[0]["output"], problems) == (None, "\ufffd", [])


def test_a_long_integer_keeps_its_digits(file):
    found, _ = read(file, lines([{"run_id": "r", "agent": "a", "input": 10**25 + 1}]))
    assert int(found[0]["input"]) == 10**25 + 1


def test_an_odd_field_is_named_once_and_costs_no_turn(file):
    found, (remark,) = read(file, lines([turn | {"latency_s": "slow"} for turn in TURNS]))
    assert (len(found), remark.skipped, remark.reason.startswith("latency_s")) == (4, False, True)


def test_a_record_over_the_limit_is_refused_and_the_rest_is_read(file, monkeypatch):
    monkeypatch.setattr(cursor, "MAX_RECORD_BYTES", 2 * 2**20)
    huge, large = ({"run_id": "r", "agent": "a", "output": "x" * size} for size in (5_000_000, 1_500_000))
    found, (problem,) = read(file, lines([huge, large, *TURNS]))
    assert found == [large, *TURNS]
    assert (problem.line, problem.reason) == (1, "a record is larger than 2 MiB")


@pytest.mark.parametrize("frame", [("", "\n", ""), ("[", ",", "]"), ('{"data":[', ",", "]}")])
def test_memory_does_not_grow_with_the_file(file, frame):
    start, between, end = frame
    row = json.dumps({"run_id": "r", "agent": "a", "output": "x" * 5000})
    path = save(file, start + between.join([row] * 6000) + end)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_turns(path, pytest.fail)) == 6000
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", ["lines", "pretty array", "files with boms, joined", "utf-16", "envelope"])
def test_a_pipe_that_trickles_reads_the_same(file, monkeypatch, layout):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1)
    assert read(file, LAYOUTS[layout]) == (TURNS, [])


def test_an_archive_is_refused_by_name(file):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packing:
        packing.writestr("runs.jsonl", LINES)
    with pytest.raises(DriftlineError, match="zip archive"):
        read(file, archive.getvalue())


def test_system_is_given_only_to_turns_that_have_none(file):
    found, _ = read(file, lines([TURNS[0], TURNS[1] | {"system": "own"}]), ReadOptions(system="given"))
    assert [turn["system"] for turn in found] == ["given", "own"]


def test_given_tags_join_a_turns_own_and_win(file):
    tagged = TURNS[0] | {"tags": {"user": "u1", "release": "v1"}}
    found, _ = read(file, lines([tagged, TURNS[1]]), ReadOptions(tags={"release": "v2"}))
    assert [turn["tags"] for turn in found] == [{"user": "u1", "release": "v2"}, {"release": "v2"}]


def test_a_lab_row_speaks_as_its_slot(file):
    row = {"run_id": "r", "turn_index": 4, "agent": "B", "agent_slot": "B2", "agent_count": 5, "Pf": 1}
    row |= {"profile": "ring", "condition": "raw", "agent_model": "scripted", "confidence": 0.1}
    row |= {"input_bytes": "i", "output_bytes": "o", "expected_bytes": "e", "injected_bytes_next": "n"}
    turn = {"run_id": "r", "turn": 4, "agent": "B2", "agent_count": 5, "experiment": "ring"}
    turn |= {"condition": "raw", "model": "scripted", "input": "i", "output": "o", "expected": "e"}
    assert read(file, lines([row])) == ([turn | {"injected": "n"}], [])
