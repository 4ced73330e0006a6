"""Only the fold version that wrote a log can prove it, so no output may change unless that does."""

from hashlib import sha256

import msgspec

from benchmarks.evaluation.beliefs import BELIEF_FAMILIES
from benchmarks.evaluation.cases import generate
from benchmarks.evaluation.talk_runs import TALK_FAMILIES
from benchmarks.evaluation.tool_runs import TOOL_FAMILIES
from driftline.lab.releases import release_runs
from driftline.observer.fold import FOLD_VERSION
from tests.support.runs import replay

# Never change the digest of a version that has been released: raise FOLD_VERSION, and add the new one.
DIGESTS = {2: "85af8570726d4af7"}


def test_the_outputs_are_those_of_this_version():
    cases = generate(BELIEF_FAMILIES | TOOL_FAMILIES | TALK_FAMILIES, seed=3, runs=1)
    runs = [case.turns[:150] for case in cases] + [turns for turns, _ in release_runs("x", 1_767_225_600)]
    digest = sha256()
    for turns in runs:
        summary, signals, *_ = replay(turns, objective="composite", corridor={}, budget={"max_turns": 100})
        digest.update(msgspec.json.encode([summary, signals]))
    assert digest.hexdigest()[:16] == DIGESTS[FOLD_VERSION]
