"""Runs the speed benchmarks, and prints Markdown tables."""

import argparse
import logging
import math
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import (
    disk,
    explorer,
    fleet,
    gateway,
    growth,
    latency,
    logs,
    phoenix,
    sdk,
    spans,
    throughput,
    turns,
)
from benchmarks.speed.bench import Bench, print_rows
from benchmarks.speed.builds import THIS_TREE, BenchError, of_commit
from deploy.stack import StartError


class Part(NamedTuple):
    title: str
    run: Callable[[Bench], None]
    alone_because: str = ""
    """Why it cannot be compared with another commit, if it cannot."""
    by_cpu: bool = False
    """It measures no time by the clock, so two builds may share a core."""


PARTS = {
    "spans": Part("Real frameworks' spans, from end to end", spans.real_spans, by_cpu=True),
    "conversations": Part("Spans that each repeat a long conversation", spans.conversations, by_cpu=True),
    "turns": Part("Real turns and belief turns", turns.every_runtime, by_cpu=True),
    "gateway": Part("The gateway alone", gateway.alone),
    "peers": Part("The worker against its peers", throughput.against_peers, "the peers run this tree's fold"),
    "disk": Part("The embedded log's size", disk.embedded_log),
    "phoenix": Part("Beside Arize Phoenix", phoenix.side_by_side, "`spans` does that on the same requests"),
    "latency": Part("From a turn to its finding", latency.turn_to_finding),
    "workers": Part("Two processes against one", throughput.two_against_one),
    "long-run": Part("One long run", growth.long_run, "it calls the inside of this tree's fold"),
    "live-runs": Part("Many live runs", growth.live_runs),
    "soak": Part("A soak of short runs that end", growth.soak),
    "longer-file": Part("Auditing a file ten times larger", growth.longer_file),
    "logs": Part("Auditing and following coding sessions", logs.sessions),
    "sdk": Part("The SDK's cost to its caller", sdk.cost_to_caller),
    "explorer": Part("The explorer, in Chromium", explorer.in_browser, "it drives this tree's pages"),
    "fleet": Part("`driftline fleet`", fleet.many_runs),
}


def _positive(kind: type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return number


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:<15}{part.title}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument("--against", metavar="COMMIT", help="also run that commit, in turn with this tree")
    parser.add_argument(
        "--together",
        action="store_true",
        help="on Linux, run the two at once on one core where CPU is measured",
    )
    parser.add_argument("--repeats", type=_positive(int), default=3)
    parser.add_argument("--scale", type=_positive(float), default=1.0, help="multiplies every size")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if options.together and not (options.against and sys.platform == "linux"):
        parser.error("--together needs --against, and Linux")
    return options


def _run(bench: Bench, name: str, together: bool) -> None:
    part, builds, began = PARTS[name], bench.builds, time.monotonic()
    bench.together = together and part.by_cpu
    if bench.together:
        _ = bench.kafka  # Started here, so that no trial's thread owns it.
    if part.alone_because and len(builds) > 1:
        bench.note(f"Not compared with {builds[1].name}: {part.alone_because}.")
        bench.builds = builds[:1]
    with bench.table(part.title):
        try:
            part.run(bench)
        except (BenchError, StartError) as error:
            bench.miss(f"`{name}` failed: {error}")
    bench.builds = builds
    print(f"\n`{name}` took {time.monotonic() - began:.0f} s.", flush=True)


def main() -> None:
    options = _options()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    # A developer's own settings would change what is measured, or send it to a real server.
    for name in [name for name in os.environ if name.startswith(("DRIFTLINE_", "PHOENIX_", "OTEL_"))]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    builds = [THIS_TREE, *([of_commit(options.against)] if options.against else [])]
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}. Median (range) of {options.repeats}.")
    for build in builds:
        print(f"{build.name} runs {build.package()}.")
    with tempfile.TemporaryDirectory(prefix="driftline-bench-") as scratch:
        bench = Bench(Path(scratch), builds, options.repeats, options.scale)
        with bench.cleanup:
            for name in options.parts or PARTS:
                _run(bench, name, options.together)
    if len(options.parts) != 1 and bench.headlines:
        with bench.table("Headlines"):
            print_rows([row + [""] * (1 + 2 * len(builds) - len(row)) for row in bench.headlines])
    if bench.misses:
        raise BenchError("\n".join(bench.misses))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
