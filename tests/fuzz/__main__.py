"""Feeds damaged input to the gateway's and the files' parsers: `make fuzz`. Exits 1 on a crash or a hang."""

import argparse
import faulthandler
import logging
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

from tests.fuzz.targets import TARGETS

MEMORY_BYTES = 2 * 2**30
CASE_CPU_S = 5


class Hang(BaseException):
    """No `except Exception` of the product's can swallow it."""


def hang(*_):
    raise Hang(f"over {CASE_CPU_S} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the case to start from, to repeat one")
    options = parser.parse_args()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, hang)
    faulthandler.enable()
    folder, failures = Path(tempfile.mkdtemp(prefix="driftline-fuzz-")), {}
    print(f"The input being read is {folder}/input", flush=True)
    for case in range(options.first, options.first + options.cases):
        target = TARGETS[case % len(TARGETS)]
        # A hang inside a C library hears no signal.
        faulthandler.dump_traceback_later(20 * CASE_CPU_S, exit=True)
        signal.setitimer(signal.ITIMER_PROF, CASE_CPU_S)
        try:
            target(Random(f"{options.seed}/{case}"), folder / "input")
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            place = traceback.extract_tb(error.__traceback__)[-1]
            if failures.setdefault((type(error), place.filename, place.lineno), case) == case:
                print(f"\n{target.__name__} failed: --seed {options.seed} --first {case} --cases 1")
                print(traceback.format_exc(-4)[-1500:], flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    (folder / "input").unlink(missing_ok=True)
    folder.rmdir()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{options.cases:,} cases, {len(failures)} kinds of failure, {usage.ru_utime:.0f} s of CPU")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
