"""The frameworks' own environments, built on first use and kept under .cache/.

To move the pins, run `python -m tests.frameworks.environments`.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[2]
REQUIREMENTS = Path(__file__).with_name("requirements")
EXTRAS = {"agents": ["langgraph", "openai-agents", "autogen", "pydantic-ai"], "crewai": ["crewai"]}
EXTRAS |= {"recipes": [], "recipes-adk": [], "recipes-crewai": []}

NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


class Environment:
    def __init__(self, name):
        self._pins = REQUIREMENTS / f"{name}.txt"
        self.directory = (ROOT / ".cache").resolve() / "frameworks" / name
        self.python = self.directory / "bin" / "python"

    def build(self):
        stamp = self.directory / "built-from"
        # driftline's own requirements come from the source, so that a new one needs no new pins.
        own = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        setting = f"{own}{sys.version}{self.directory}"
        wanted = hashlib.sha256(self._pins.read_bytes() + setting.encode()).hexdigest()
        self.directory.parent.mkdir(parents=True, exist_ok=True)
        with self.directory.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.python.exists() and stamp.exists() and stamp.read_text() == wanted):
                shutil.rmtree(self.directory, ignore_errors=True)
                _uv("venv", "--python", sys.executable, self.directory)
                _uv("pip", "install", "--python", self.python, "--requirement", self._pins, *own)
                stamp.write_text(wanted)
        return self

    def variables(self, *, driftline=True, **changes):
        """A developer's own tracing settings and keys stay out."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OTEL_", "PYTEST_", "PYTHON")) and not name.endswith("_API_KEY")
        }
        path = {"PYTHONPATH": os.pathsep.join([str(ROOT / "services"), str(ROOT)])} if driftline else {}
        return inherited | NO_TELEMETRY | path | changes

    def run(self, *args, cwd=ROOT, **variables):
        """Returns what Python printed, and fails with all of its output unless it exits 0."""
        done = subprocess.run(
            [self.python, *map(str, args)],
            cwd=cwd,
            env=self.variables(**variables),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def _uv(*args):
    done = subprocess.run(
        [find_uv_bin(), *map(str, args), "--quiet"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, f"uv {args[0]} failed:\n{done.stderr}"


def pin():
    for name, extras in EXTRAS.items():
        _uv(
            *(
                "pip",
                "compile",
                "--upgrade",
                "--universal",
                "--python-version=3.11",
                "--no-header",
                "--no-annotate",
            ),
            *(f"--extra={extra}" for extra in extras),
            *("pyproject.toml", REQUIREMENTS / f"{name}.in", "--output-file", REQUIREMENTS / f"{name}.txt"),
        )


if __name__ == "__main__":
    pin()
