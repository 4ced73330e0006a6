"""Finds the programs that the stack needs, and installs those that are missing."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
_POM = Path(__file__).with_name("pom.xml")
_OLDEST_JAVA = 17


class MissingToolError(RuntimeError):
    """A program is neither present nor installable."""


@dataclass(frozen=True)
class _Source:
    commands: tuple[str, ...]
    debian: str | None
    conda: str | None


_SOURCES = {
    "java": _Source(("java",), "default-jre-headless", "openjdk"),
    "mvn": _Source(("mvn",), "maven", "maven"),
    "prometheus": _Source(("prometheus",), "prometheus", "prometheus"),
    "promtool": _Source(("promtool",), "prometheus", "prometheus"),
    "alertmanager": _Source(("alertmanager", "prometheus-alertmanager"), "prometheus-alertmanager", None),
    "amtool": _Source(("amtool",), "prometheus-alertmanager", None),
    "chromium": _Source(("chromium", "chromium-browser", "google-chrome"), "chromium", None),
    "npx": _Source(("npx",), "npm", "nodejs"),
    "kcat": _Source(("kcat", "kafkacat"), "kcat", None),
    # Debian's is Compose 1, which does not read the current file format.
    "docker-compose": _Source(("docker-compose",), None, "docker-compose"),
}


@cache
def tool(name: str) -> str:
    """The path of a program: from the PATH, else installed from Debian (as root) or conda-forge."""
    source = _SOURCES[name]
    if found := _find(source):
        return found
    with _installing():
        for install in (_from_debian, _from_conda):
            if not _find(source):
                install(source)
    if found := _find(source):
        return found
    raise MissingToolError(
        f"{name} is not on the PATH and could not be installed. Install it and try again"
        f" (Debian package: {source.debian or 'none'}; conda-forge package: {source.conda or 'none'})."
    )


@cache
def kafka_classpath() -> str:
    """The class path of Apache Kafka's broker, fetched by Maven on first use."""
    version = re.search(r"kafka_2\.13</artifactId>\s*<version>(.+?)<", _POM.read_text())
    assert version, f"{_POM} names no Kafka version"
    jars = CACHE / f"kafka-{version[1]}"
    if not jars.is_dir():
        maven, java = tool("mvn"), Path(tool("java")).resolve()
        with _installing():
            if not jars.is_dir():
                partial = jars.with_name(jars.name + ".partial")
                goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
                options = ["-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
                env = {"JAVA_HOME": str(java.parents[1])} if java.is_relative_to(CACHE) else {}
                if not _run([maven, "-q", "-B", "-f", str(_POM), goal, *options], env):
                    raise MissingToolError(f"Maven could not fetch Apache Kafka {version[1]}.")
                partial.rename(jars)
    return f"{jars}/*"


def _find(source: _Source) -> str | None:
    paths = [str(CACHE / "tools" / source.conda / "bin")] if source.conda else []
    for path in (os.environ.get("PATH", ""), *paths):
        for command in source.commands:
            found = shutil.which(command, path=path)
            if found and (command != "java" or _java_version(found) >= _OLDEST_JAVA):
                return found
    return None


def _java_version(java: str) -> int:
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    major = re.search(r'version "(\d+)', banner)
    return int(major[1]) if major else 0


def _from_debian(source: _Source) -> None:
    if source.debian and os.geteuid() == 0 and shutil.which("apt-get"):
        apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
        install = [*apt, "install", "-y", "--no-install-recommends", source.debian]
        env = {"DEBIAN_FRONTEND": "noninteractive"}
        if not _run(install, env):
            _run([*apt, "update"])
            _run(install, env)


def _from_conda(source: _Source) -> None:
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if source.conda and manager:
        prefix = CACHE / "tools" / source.conda
        _run([manager, "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge", source.conda])


def _run(command: list[str], env: dict[str, str] | None = None) -> bool:
    print("Running:", *command, file=sys.stderr, flush=True)
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    if done.returncode:
        print((done.stdout + done.stderr)[-2000:], file=sys.stderr)
    return done.returncode == 0


@contextmanager
def _installing() -> Iterator[None]:
    """Parallel test workers would otherwise install over one another."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    # `make tools` runs this file alone, with no packages, so that it can overlap with their install.
    try:
        for program in _SOURCES:
            print(f"{program}: {tool(program)}")
        print(f"kafka: {kafka_classpath()}")
    except MissingToolError as error:
        sys.exit(f"error: {error}")
