"""Every detector gives the same when the log keeps no text."""

import orjson
import pytest

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from tests.observer.detectors import (
    test_failure,
    test_false_success,
    test_real_loops,
    test_signs,
    test_unsourced,
)
from tests.observer.detectors.test_prose_closure import rising
from tests.support.runs import replay

RUNS = {
    "loops": [turns for turns, _ in test_real_loops.STUCK.values() if len(turns) < 100],
    "healthy twins": test_real_loops.HEALTHY.values(),
    "failure": [turns for turns, _ in test_failure.FAILED.values()],
    "false success": (test_false_success.FALSE | test_false_success.TRUE).values(),
    "unsourced": (test_unsourced.INVENTED | test_unsourced.SOURCED | test_unsourced.UNKNOWN).values(),
    "signs": [turns for _, turns, _ in test_signs.RUNS],
    "closure": [rising()],
}
PRIVATE = Policy({"privacy": {"keep_text": False}})


def logged(turn):
    fields = {"output": turn} if isinstance(turn, str) else turn
    return orjson.loads(prepare(validate_turn({"run_id": "r1", "agent": "worker", **fields}), PRIVATE).value)


@pytest.mark.parametrize("runs", RUNS.values(), ids=RUNS)
def test_the_same_findings_and_signs(runs):
    for turns in runs:
        blind, plain = replay(map(logged, turns)).summary, replay(turns).summary
        assert (blind.findings, blind.signs) == (plain.findings, plain.signs)
