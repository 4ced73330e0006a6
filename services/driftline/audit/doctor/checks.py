"""From facts to verdicts, each problem with its fix."""

import difflib
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from driftline.audit.doctor.facts import Check, Coverage, Facts, Level
from driftline.events.policy import Policy, PolicyError
from driftline.events.policy.file import load_policy
from driftline.observer.blindness import CAUSES

MAX_WAIT_S = 60
RECENT_DEAD_LETTERS_S = 3600
MAX_SYSTEMS = 50

_EXTRAS = {"kafka": "aiokafka", "embeddings": "fastembed"}
_DEAD_LETTER_FIXES = {
    "not_json": "make the producer write each turn as one JSON object, with no other framing",
    "invalid_turn": "correct that field in the producer; schemas/turn.schema.json describes a turn",
    "system_mismatch": "make run ids unique across systems",
    "too_large": "send smaller turns, or send them through the gateway, which clips them",
    "invalid_control": "stop whatever else writes records with driftline's own header to the turns topic",
    "internal": "this is a bug in driftline: report it, with the dead letter",
}


def diagnose(facts: Facts, policy_file: Path | None) -> list[Check]:
    checks, policy = [*facts.checks, *_processor(facts)], None
    try:
        policy = None if policy_file is None else load_policy(policy_file)
        checks += _policy(facts, policy, policy_file)
    except PolicyError as error:
        checks.append(Check("policy", "fail", str(error), "correct the file; docs/policy.md lists every key"))
    return [*checks, *_dead_letters(facts), *_coverage(facts), *_extras(policy)]


def _processor(facts: Facts) -> Iterator[Check]:
    if (progress := facts.progress) is None:
        return
    backlog = f"records waiting: {progress.backlog:,}"
    if not progress.running:
        message = f"none is running, so nothing can page; {backlog}"
        yield Check("processor", "fail", message, f"start `{facts.start_command}`")
    elif progress.waited_s > MAX_WAIT_S:
        fix = "read its log; if it is working through a backlog, add workers"
        yield Check("processor", "fail", f"{_duration(progress.waited_s)} behind; {backlog}", fix)
    else:
        yield Check("processor", "ok", f"running and keeping up; {backlog}")


def _policy(facts: Facts, policy: Policy | None, path: Path | None) -> Iterator[Check]:
    in_force = " and ".join(map(_policy_name, sorted(facts.policies)))
    if len(facts.policies) > 1:
        fix = "start every worker with the same --policy"
        yield Check("policy", "fail", f"the partitions are under different policies: {in_force}", fix)
    elif policy is None:
        if in_force:
            yield Check("policy", "ok", f"in force: {in_force}")
    elif not in_force:
        yield Check("policy", "ok", f"{path} is valid ({policy.digest}); none in force was found to compare")
    elif policy.digest in facts.policies:
        yield Check("policy", "ok", f"{path} is valid and in force ({policy.digest})")
    else:
        message = f"{path} ({policy.digest}) is not the policy in force ({in_force})"
        yield Check(
            "policy",
            "fail",
            message,
            f"save it over the file that the servers watch, or start them with --policy {path}",
        )

    if policy is not None and facts.systems:
        unnamed = [name for name in facts.systems if name not in policy.systems]
        for name in (name for name in policy.systems if name not in facts.systems):
            close = difflib.get_close_matches(name, unnamed, n=1)
            fix = f"did you mean {close[0]!r}?" if close else "make it the same as the turns' `system`"
            yield Check("policy", "warn", f"it names system {name!r}, which has no turn {facts.window}", fix)


def _policy_name(digest: str) -> str:
    return "the defaults" if digest == Policy().digest else digest


def _dead_letters(facts: Facts) -> Iterator[Check]:
    if facts.reached and not facts.dead_letters:
        yield Check("dead letters", "ok", "none")
    for reason, letters in sorted(facts.dead_letters.items()):
        age = max(0.0, time.time() - letters.latest_at)
        message = f"{letters.count:,} {reason}, the latest {_duration(age)} ago"
        if letters.latest_detail:
            message += f": {letters.latest_detail[:200]}"
        level: Level = "fail" if age < RECENT_DEAD_LETTERS_S else "warn"
        yield Check("dead letters", level, message, _DEAD_LETTER_FIXES.get(reason, "read the dead letters"))


def _coverage(facts: Facts) -> Iterator[Check]:
    if facts.systems is None:
        return
    systems = sorted(
        (item for item in facts.systems.items() if item[1].turns), key=lambda item: -item[1].turns
    )
    if not systems:
        fix = "connect an agent (docs/connecting.md), or publish a recorded run with `driftline send`"
        yield Check("coverage", "warn", f"there is no turn {facts.window}", fix)
    for rank, (name, coverage) in enumerate(systems):
        for check in _system_coverage(name, coverage):
            if rank < MAX_SYSTEMS or check.level == "fail":
                yield check
    if len(systems) > MAX_SYSTEMS:
        message = (
            f"of {len(systems):,} systems, all but the {MAX_SYSTEMS} busiest are shown only if they fail"
        )
        yield Check("coverage", "warn", message, "`system` should name an application, not a run or a user")


def _system_coverage(name: str, seen: Coverage) -> Iterator[Check]:
    def check(level: Level, message: str, fix: str | None = None) -> Check:
        return Check("coverage", level, f"{name}: {message}", fix)

    def share(turns: int) -> str:
        return f"{turns:,} of {seen.turns:,} turns"

    if seen.readable * 2 < seen.turns:
        fix = "send `output`, `belief` or `tool` with each turn"
        yield check("fail", f"only {share(seen.readable)} can be read, so its runs are unmeasured", fix)
    else:
        yield check("ok", f"{share(seen.readable)} can be read, {seen.confidence:,} with a confidence")
        if not seen.confidence:
            fix = "have agents end with `Confidence: 70%`, use the SDK's belief model, or set belief_fields"
            yield check("warn", "no turn has a confidence, so closure cannot be detected", fix)
        elif seen.evidence == 0:
            fix = "send `evidence_ids` or tool results"
            yield check("warn", "no turn has evidence, so a closure is a warning and never critical", fix)
    for cause, (what, cure) in CAUSES.items():
        if cause != "unreadable" and (turns := seen.blind[cause]):
            yield check("warn", f"turns that {what}: {turns:,}", seen.cures.get(cause, cure))


def _extras(policy: Policy | None) -> Iterator[Check]:
    installed = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    rules = [policy.default, *policy.systems.values()] if policy else []
    limited = any(each.corridor and each.corridor.max_semantic_drift is not None for each in rules)
    if limited and "embeddings" not in installed:
        message = "the policy limits semantic drift, which this installation cannot measure"
        yield Check("extras", "warn", message, 'where the processor runs, pip install ".[embeddings]"')
    else:
        states = (f"{extra} is {'' if extra in installed else 'not '}installed here" for extra in _EXTRAS)
        yield Check("extras", "ok", "; ".join(states))


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
