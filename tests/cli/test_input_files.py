import io
import sys

import pytest

from driftline.cli.inputs.files import InputFiles
from driftline.cli.inputs.shards import choose_jobs
from driftline.cli.inputs.tally import MAX_SHOWN_PROBLEMS
from driftline.cli.output import progress
from driftline.errors import DriftlineError
from tests.formats.samples import lines, otlp, save, steps, turns
from tests.support.command import invoke


def test_a_folder_gives_its_recordings_in_the_order_of_their_numbers(tmp_path, capsys):
    for name in ("part-10.jsonl", "part-2.json", ".hidden.json", "notes.txt"):
        save(tmp_path / name, lines(turns(1, name)))
    save(tmp_path / "labels.jsonl", lines([{"run_id": "r", "success": True}] * 50))
    files = InputFiles([str(tmp_path)])
    assert [each.turn.run_id for each in files] == ["notes.txt", "part-2.json", "part-10.jsonl"]
    warning, _ = capsys.readouterr().err.splitlines()
    assert "labels.jsonl: skipped" in warning


def test_jobs_follow_the_size_of_what_a_folder_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    save(tmp_path / "small.jsonl", lines(turns()))
    assert choose_jobs(InputFiles([str(tmp_path)]), None) == 1
    save(tmp_path / "large.jsonl", lines(turns()) * 20_000)
    assert choose_jobs(InputFiles([str(tmp_path)]), None) == 2


@pytest.mark.parametrize("tag", ["release", "=v2", "release=" + "x" * 201])
def test_a_malformed_tag_is_refused(tmp_path, tag):
    assert "KEY=VALUE" in invoke("audit", save(tmp_path / "t", lines(turns())), "--tag", tag).error


def test_a_missing_file_is_found_before_any_turn(tmp_path):
    files = InputFiles([save(tmp_path / "good", lines(turns())), str(tmp_path / "absent")])
    with pytest.raises(DriftlineError, match="absent: No such file"):
        next(iter(files))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "it has no turns"),
        ("run_id,agent\n" + "r,a\n" * 500, r"line 1: not JSON.*500 more"),
        (otlp([(*span[:-1], {"gen_ai.operation.name": "embeddings"}) for span in steps()]), "no span is"),
    ],
    ids=["empty", "csv", "other spans"],
)
def test_a_file_with_no_turn_is_one_error(tmp_path, capsys, content, reason):
    with pytest.raises(DriftlineError, match=f"no usable turn: {reason}"):
        list(InputFiles([save(tmp_path / "input", content)]))
    assert capsys.readouterr().err == ""


def test_problems_are_all_counted_and_shown_once_up_to_a_limit(tmp_path, capsys):
    files = InputFiles([save(tmp_path / "a\x1b[31m", "oops\n" * 150 + lines(turns(2)))])
    assert [files.place.rpartition(":")[2] for _ in files] == ["151", "152"]
    assert (len(list(files)), files.problems) == (2, 150)
    shown = capsys.readouterr().err
    assert len(shown.splitlines()) == MAX_SHOWN_PROBLEMS + 1
    assert "50 more problems" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_shows_only_on_a_terminal_and_leaves_stdout_alone(tmp_path, monkeypatch, capsys, terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_BAR_AFTER_S", 0)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        for arrival in InputFiles([save(tmp_path / "[bold]runs.jsonl", lines(turns(2)))]):
            print(arrival.turn.turn)
    assert ("[bold]runs.jsonl" in stderr.getvalue()) == terminal
    assert capsys.readouterr().out == "1\n2\n"
