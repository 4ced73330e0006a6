"""`audit --fail-on` passes only what it has read, and what a file lost shows on its run."""

import gzip

import pytest

from tests.formats.logs import samples
from tests.formats.samples import lines, save
from tests.support.command import invoke, json_lines


def calm(run_id="r", count=3, **fields):
    return [{"run_id": run_id, "agent": "a", "output": f"Item {n} is done."} | fields for n in range(count)]


GOOD = lines(calm())
LONG = gzip.compress(lines(calm("r", 1) + calm("s", 2000)).encode())
LOSSES = {
    "cut off": (GOOD[:-20], ["r"]),
    "cut off, after another run": (GOOD + lines(calm("s")) + GOOD[:25], ["r"]),
    "broken before any turn": ('{"output": oops}\n' + GOOD, ["r"]),
    "half a gzip": (LONG[: len(LONG) // 2], ["r", "s"]),
    "invalid turns": (GOOD + lines(calm("s")) + lines(calm(agent=None)), ["r"]),
    "a broken line of a session": (
        lines(samples.claude_code(samples.FIX)).replace('"edited"', "?"),
        [samples.SESSION],
    ),
    "prose": (GOOD + "Shutting down\n", []),
}


def check(*arguments):
    return invoke("audit", *arguments, "--fail-on", "critical", "--embeddings", "off")


@pytest.mark.parametrize("kind", LOSSES)
def test_what_could_not_be_read_fails_and_shows_on_its_run(tmp_path, kind):
    content, blind = LOSSES[kind]
    path = save(tmp_path / "runs", content)
    assert "could not be read" in check(path).error
    runs = json_lines(invoke("audit", path, "--format", "json", "--embeddings", "off"))
    assert [run["run_id"] for run in runs if run["blind"]] == blind
    assert all(run["status"] != "ok" for run in runs if run["blind"])


def test_an_unmeasured_run_fails_and_the_text_gives_its_cure(tmp_path):
    path = save(tmp_path / "runs", lines(calm(output=None, content="redacted")))
    (blind,) = json_lines(invoke("audit", path, "--format", "json"))[0]["blind"]
    done = check(path)
    assert "1 run could not be judged" in done.error
    assert f"blind ({blind['cause']}): {blind['message']}. Cure: {blind['cure']}" in done.stdout


def test_a_selection_that_matches_nothing_fails(tmp_path):
    assert (
        "no run matches"
        in check(save(tmp_path / "runs", lines(calm(system="shop"))), "--system", "shpo").error
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_turns_that_cannot_join_their_run_fail(tmp_path, jobs):
    turns = [turn for name in "abcd" for system in ("one", "two") for turn in calm(name, 1, system=system)]
    assert "4 records or files" in check(save(tmp_path / "runs", lines(turns)), "--jobs", jobs).error


def test_a_folder_passes_over_what_is_no_log_but_not_over_a_broken_one(tmp_path):
    save(tmp_path / "runs.log", GOOD)
    save(tmp_path / "settings.json", {"theme": "dark"})
    save(tmp_path / "notes.md", "# Notes")
    done = check(tmp_path)
    assert done.returncode == 0
    assert done.stderr.splitlines()[-1] == "read 1 file: 1 turns; skipped 2: 1 not a log, 1 other JSON"
    save(tmp_path / "bug.traj", lines(samples.swe_agent(samples.FIX))[:-50])
    assert "1 record or file could not be read" in check(tmp_path).error


def test_a_finding_still_exits_1_and_its_run_comes_first(tmp_path):
    save(tmp_path / "a.jsonl", GOOD + "{\n" + lines(calm("s", cost_usd=0.5)))
    samples.write(tmp_path / "b.jsonl", samples.claude_code(samples.STUCK))
    done = check(tmp_path)
    assert (done.returncode, "cannot pass" in done.stderr) == (1, True)
    headings = [line for line in done.stdout.splitlines() if "[default]" in line]
    assert [line.split()[0] for line in headings] == [samples.SESSION, "r", "s"]
    assert headings[-1].endswith("$1.50")


def test_several_runs_can_be_named(tmp_path):
    path = save(tmp_path / "runs", lines(calm("a") + calm("b") + calm("c")))
    found = json_lines(invoke("audit", path, "--run", "a", "--run", "c", "--format", "json"))
    assert [run["run_id"] for run in found] == ["a", "c"]
    assert invoke("audit", path, "--run", "a", "--run", "d").error == "there is no run 'd'"


def test_since_reads_epoch_milliseconds(tmp_path):
    path = save(
        tmp_path / "runs",
        lines(calm("old", timestamp=1_700_000_000_000) + calm("new", timestamp=1_750_000_000_000)),
    )
    found = json_lines(invoke("audit", path, "--since", "1720000000000", "--format", "json"))
    assert [run["run_id"] for run in found] == ["new"]
