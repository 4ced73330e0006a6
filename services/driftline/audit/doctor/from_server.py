"""Facts from a running server's probes and metrics."""

import time
from collections import defaultdict
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

import httpx
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from driftline.audit.doctor.facts import Check, Coverage, DeadLetters, Facts, Progress
from driftline.audit.doctor.notifications import receiver_checks
from driftline.exporter import catalog
from driftline.observer.blindness import CAUSES, NO_TURNS

_TIMEOUT_S = 10.0

_Samples = defaultdict[str, list[Sample]]


def examine_server(client: httpx.Client, base: httpx.URL, name: str) -> Facts:
    facts = Facts()
    try:
        ready = client.get(base.join("readyz"), timeout=_TIMEOUT_S)
        metrics = client.get(base.join("metrics"), timeout=_TIMEOUT_S)
    except httpx.RequestError as error:
        message = f"cannot reach {name}: {str(error) or type(error).__name__}"
        return Facts([Check("server", "fail", message, "check the address, or start `driftline serve`")])
    if metrics.status_code in (401, 403):
        fix = "give its read token in DRIFTLINE_READ_TOKEN or --read-token"
        return Facts([Check("server", "fail", f"{name} answered {metrics.status_code}", fix)])
    samples = _parse(metrics)
    if not samples[catalog.BUILD.name]:
        return Facts([Check("server", "fail", f"{name} is not driftline", "check the address and the port")])

    build = samples[catalog.BUILD.name][0].labels
    if ready.is_success:
        facts.checks.append(Check("server", "ok", f"driftline {build.get('version')} at {name} is ready"))
    else:
        message = f"{name} is not ready: {'; '.join(ready.text[:300].splitlines())}"
        facts.checks.append(Check("server", "fail", message, "if it has not just started, read its log"))
    facts.reached = True
    facts.policies = {build["policy"]} if "policy" in build else set()
    if any(each.value for each in samples[catalog.POLICY_REFUSED.name]):
        message = "the server refused its policy file, and an older one holds"
        facts.checks.append(
            Check("policy", "fail", message, "`driftline doctor --policy FILE` names the line")
        )
    waiting = {each.labels["receiver"]: int(each.value) for each in samples[catalog.NOTIFY_WAITING.name]}
    failing = {each.labels["receiver"] for each in samples[catalog.NOTIFY_FAILING.name] if each.value}
    problem = "deliveries fail, and the server's log says why; findings waiting: {:,}"
    facts.checks += receiver_checks(
        {name: problem.format(count) if name in failing else None for name, count in waiting.items()}
    )
    _read_metrics(samples, _clock_of(metrics), facts)
    return facts


def _parse(response: httpx.Response) -> _Samples:
    samples: _Samples = defaultdict(list)
    try:
        for family in text_string_to_metric_families(response.text if response.is_success else ""):
            for sample in family.samples:
                samples[sample.name].append(sample)
    except (ValueError, IndexError):
        samples.clear()
    return samples


def _clock_of(response: httpx.Response) -> float:
    """The server's own, since its timestamps are compared with it."""
    try:
        return parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()


def _read_metrics(samples: _Samples, now: float, facts: Facts) -> None:
    latest = {each.labels["reason"]: each.value for each in samples[catalog.LAST_DEAD_LETTER.name]}
    for each in samples[catalog.DEAD_LETTERS.name]:
        if each.value:
            reason = each.labels["reason"]
            facts.dead_letters[reason] = DeadLetters(
                int(each.value), latest.get(reason, 0) + time.time() - now
            )

    if not (progress := samples[catalog.LAST_PROGRESS.name]):
        fix = "to check lag and coverage, give --url a processor's address, or use --kafka"
        facts.checks.append(Check("processor", "warn", "this server does not run one", fix))
        return
    backlog = int(sum(each.value for each in samples[catalog.LAG.name]))
    facts.progress = Progress(True, backlog, max(0.0, now - progress[0].value))

    systems = {
        each.labels["system"]: Coverage(int(each.value)) for each in samples[catalog.TURNS.name] if each.value
    }
    measured = {
        (each.labels["system"], each.labels["signal"]): int(each.value)
        for each in samples[catalog.MEASURED.name]
    }
    for system, coverage in systems.items():
        coverage.readable = measured.get((system, "any"), 0)
        coverage.confidence = measured.get((system, "belief"), 0)
        with_ids = measured.get((system, "evidence"))
        coverage.evidence = None if with_ids is None else with_ids + measured.get((system, "tool"), 0)
    for each in samples[catalog.BLIND.name]:
        # A gap may have been filled since it was counted, so the recent runs speak for those.
        if each.value and each.labels["system"] in systems and each.labels["reason"] != "gap":
            systems[each.labels["system"]].blind[each.labels["reason"]] = int(each.value)
    facts.checks += _blind_runs(samples, systems)
    facts.systems, facts.window = systems, "since this server started"


def _blind_runs(samples: _Samples, systems: dict[str, Coverage]) -> Iterator[Check]:
    """The causes that only a run as a whole shows, and so no count of turns."""
    for each in samples[catalog.RECENT_BLIND_CAUSES.name]:
        system, cause = each.labels["system"], each.labels["cause"]
        if cause not in systems.get(system, Coverage()).blind:
            what, cure = CAUSES.get(cause, ("could be judged", NO_TURNS.cure))
            turns = "turns" if cause in CAUSES else "no turn"
            yield Check(
                "coverage", "warn", f"{system}: recent runs in which {turns} {what}: {each.value:,.0f}", cure
            )
