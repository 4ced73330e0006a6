"""driftline as a user gets it: built, installed and run outside the checkout, by the manual."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.stack import Service, free_port
from deploy.stack.process import answers
from tests.formats.logs import samples
from tests.support import wait_until
from tests.support.harness import Where, post, summary_when
from tests.support.runs import drifting

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).parent / "uv"

pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def newest_python():
    """Of those installed. DRIFTLINE_TEST_PYTHON names another."""
    places = [*map(Path, os.get_exec_path()), *Path.home().glob(".pyenv/versions/*/bin")]
    found = [
        path
        for place in places
        for path in place.glob("python3.*")
        if re.fullmatch(r"python3\.\d+", path.name)
    ]
    working = [path for path in found if path.parent.name != "shims"]
    newest = max(working, key=lambda path: int(path.suffix[1:]), default=sys.executable)
    return os.environ.get("DRIFTLINE_TEST_PYTHON") or newest


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of what would be committed now."""
    directory = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, directory / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *step, cwd=directory)
    return directory


def install(directory, python, requirement):
    run(UV, "venv", directory / "env", "--python", python)
    run(UV, "pip", "install", "--python", directory / "env", requirement)
    return directory / "env/bin"


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run(UV, "build", clone, "--out-dir", directory)
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def base(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("base"), sys.executable, wheel)


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [command for block in blocks for command in re.split(r"\n(?=\S)(?!done)", block.strip())]


def test_make_demo_needs_nothing_but_python_and_keeps_serving(clone, tmp_path):
    demo, test = commands("README.md")[:2]
    assert test.startswith("make test")
    assert "make test" in (ROOT / ".ci/run").read_text()
    port, output = free_port(), tmp_path / "output"
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "ARGS"))}
    with output.open("w") as log:
        make = subprocess.Popen(
            demo,
            shell=True,
            cwd=clone,
            env=environment | {"DRIFTLINE_PORT": str(port)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_until(lambda: "Ctrl-C stops" in output.read_text() or make.poll() is not None, 500)
        for shown in ("closure at turn 13, cycle 5", "critical loop at turn", "Worse: Finding: Loop"):
            assert shown in output.read_text()
        assert answers(f"http://127.0.0.1:{port}/")
    finally:
        os.killpg(make.pid, signal.SIGTERM)
        make.wait(60)


def test_the_manuals_first_commands_work_on_the_base_install(base, tmp_path):
    environment = os.environ | {"PATH": f"{base}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    (project := tmp_path / ".claude/projects/shop").mkdir(parents=True)
    samples.write(project / "session.jsonl", samples.claude_code(samples.STUCK))
    server = Service("serve", directory=tmp_path)
    server.command[0] = str(base / "python")
    said = ""
    with server:
        for command in commands("README.md")[2:] + commands("docs/getting-started.md"):
            # The fixtures stand in for installing and for the server, which must take a free port.
            if not command.startswith(("pip install", "driftline serve")):
                command = command.replace("127.0.0.1:4318", server.address).replace(
                    "driftline demo", "driftline demo --no-serve"
                )
                said += run("bash", "-ec", command, cwd=tmp_path, env=environment)
        assert "<title>" in server.get("/").text
        assert "DriftlineAgentLoop" in server.get("/runbook").text
    assert "claude called" in said and "ops called tail_log" in said
    assert "DETECTED (ISOLATED)" in said
    assert "<html" in (tmp_path / "report.html").read_text()


def test_the_base_install_exports_its_files_and_names_a_missing_extra(base, tmp_path):
    assert "anchor" in run(base / "driftline", "--help")
    run(base / "driftline", "export", tmp_path)
    written = {path.parent.name for path in tmp_path.rglob("*.*")}
    assert written >= {"topics", "rules", "alertmanager", "dashboards"}
    refused = subprocess.run(
        [base / "driftline", "processor", "--kafka", "127.0.0.1:1"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (refused.returncode, 'needs the "kafka" extra' in refused.stderr) == (2, True)


@pytest.mark.parametrize("source", ["wheel", "git on the newest Python"])
def test_an_install_with_kafka_runs_the_demo_the_explorer_and_a_worker(
    source, wheel, clone, kafka, prefix, tmp_path
):
    if source == "wheel":
        binaries = install(tmp_path, sys.executable, f"{wheel}[kafka]")
    else:
        binaries = install(tmp_path, newest_python(), f"driftline[kafka] @ git+{clone.as_uri()}")
    assert "DETECTED (ISOLATED)" in run(binaries / "driftline", "demo", "--no-serve", cwd=tmp_path)
    server = Where.on_kafka(kafka, prefix).serve()
    server.command[0] = str(binaries / "python")
    with server:
        post(server, drifting("installed"))
        summary_when(server, "installed", closure_turn=13)
        assert "<title>" in server.get("/").text
        assert server.stop() == 0


def test_the_pip_that_comes_with_python_takes_the_readme_s_git_url(clone, tmp_path):
    (requirement,) = re.findall(r'pip install "(.*git\+.*)"', (ROOT / "README.md").read_text())
    run(sys.executable, "-m", "venv", tmp_path / "env")
    own = requirement.replace("/path/to/driftline", str(clone))
    run(tmp_path / "env/bin/pip", "install", "--no-deps", own, cwd=tmp_path)
    assert (tmp_path / "env/bin/driftline").exists()
