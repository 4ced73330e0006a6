"""The driftlines that are measured: this tree's, and an earlier commit's in an environment of its own."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from benchmarks.workloads import ROOT
from deploy.stack import Service

CACHE = (ROOT / ".cache").resolve() / "bench"


class BenchError(RuntimeError):
    """A measurement could not be made, or its result was wrong."""


@dataclass(frozen=True)
class Build:
    name: str
    python: Path
    source: Path | None = None
    """Where its package lies, unless that is installed beside `python`."""

    @property
    def env(self) -> dict[str, str]:
        """Set for every process, since an inherited PYTHONPATH would give both sides the same code."""
        return {"PYTHONPATH": str(self.source or ""), "DRIFTLINE_EMBEDDINGS": "off"}

    def command(self, *args: object) -> list[str]:
        return [str(self.python), "-P", "-m", "driftline", *map(str, args)]

    def service(self, *args: object, directory: Path) -> Service:
        service = Service(*args, env=self.env, directory=directory)
        service.command = self.command(*args, "--port", service.port)
        return service

    def run_python(self, *args: object) -> str:
        return _output(self.python, "-P", *args, env=self.env).decode()

    def offers(self, command: str) -> bool:
        """Whether it has a command such as `fleet`, or an option such as `send --follow`."""
        name, *options = command.split()
        env = os.environ | self.env | {"COLUMNS": "200", "TERM": "dumb"}
        asked = subprocess.run(self.command(name, "--help"), env=env, capture_output=True, text=True)
        return not asked.returncode and all(option in asked.stdout for option in options)

    def package(self) -> Path:
        """The driftline that its processes import, which must be its own."""
        found = Path(self.run_python("-c", "import driftline; print(driftline.__file__)").strip()).parent
        if not found.is_relative_to(home := self.source or self.python.parents[1]):
            raise BenchError(f"{self.name} would run the driftline in {found}, and not that in {home}")
        return found


THIS_TREE = Build("This tree", Path(sys.executable), ROOT / "services")


def of_commit(commit: str) -> Build:
    """Exported from git and installed with its own constraints, once."""
    try:
        found = _output(
            "git", "-C", ROOT, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}"
        )
    except BenchError:
        raise BenchError(f"there is no commit {commit} in {ROOT}") from None
    name = found.decode()[:12]
    source = CACHE / f"{name}-source"
    if not (source / "constraints.txt").exists():
        with tarfile.open(fileobj=io.BytesIO(_output("git", "-C", ROOT, "archive", name))) as archive:
            archive.extractall(source, filter="data")
    wanted = ["--constraint", source / "constraints.txt", f"{source}[kafka,fleet]"]
    return Build(name[:7], environment(CACHE / name, *wanted))


def environment(directory: Path, *requirements: object) -> Path:
    """The Python of a virtual environment that has those requirements. It is made only if it is not there."""
    python, stamp, wanted = (
        directory / "bin" / "python",
        directory / "made-of",
        f"{requirements}{sys.version}",
    )
    if not (stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing into {directory}", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
        _output(find_uv_bin(), "venv", "--python", sys.executable, directory)
        _output(find_uv_bin(), "pip", "install", "--python", python, *requirements)
        stamp.write_text(wanted)
    return python


def _output(*command: object, env: dict[str, str] | None = None) -> bytes:
    words = [*map(str, command)]
    done = subprocess.run(words, env=os.environ | (env or {}), capture_output=True)
    if done.returncode:
        raise BenchError(f"`{' '.join(words)}` failed:\n{done.stderr.decode(errors='replace')[-3000:]}")
    return done.stdout
