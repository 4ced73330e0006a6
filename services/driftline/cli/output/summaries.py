"""Run summaries as text."""

from datetime import UTC, datetime

from driftline.cli.output.terminal import count, printable
from driftline.events.acts import Act, Feedback, Halt
from driftline.events.outputs import Finding, Summary
from driftline.observer.detectors.belief.verdict import compare_runs


def describe_finding(finding: Finding) -> str:
    return printable(
        f"{finding.severity} {finding.kind} at turn {finding.turn} ({finding.agent}): {finding.message}"
    )


def describe(run: Summary) -> str:
    size = [count(run.turns, "turn"), count(len(run.agents), "agent")]
    size += [count(run.tokens, "token")] if run.tokens else []
    size += [f"${run.cost_usd:,.2f}" if run.cost_usd >= 0.01 else "under $0.01"] if run.cost_usd else []
    size += [] if run.risk is None else [f"risk {run.risk:.0%}"]
    size += [] if run.outcome is None else ["succeeded" if run.outcome else "failed"]
    heading = f"{run.run_id}  [{run.system}]  {run.status}  {', '.join(size)}"
    lines = [describe_finding(finding) for finding in run.findings]
    lines += [f"blind ({each.cause}): {each.message}. Cure: {each.cure}" for each in run.blind]
    if run.status == "unmeasured" and not run.blind:
        lines.append(f"only {run.coverage or 0:.0%} of its turns had anything to read")
    lines += [f"sign {sign.name} at turn {sign.turn}: {sign.message}" for sign in run.signs]
    lines += [line for line in (_belief(run), _contract(run), _anchor(run), _delivery(run)) if line]
    lines += map(_act, run.acts)
    if run.tags:
        lines.append(f"tags: {', '.join(f'{key}={value}' for key, value in run.tags.items())}")
    return "\n  ".join(map(printable, [heading, *lines]))


def print_pair(raw: Summary | None, sanitized: Summary | None) -> None:
    for name, run in (("RAW", raw), ("SANITIZED", sanitized)):
        print(f"{name}: {describe(run) if run else 'missing'}\n")
    found = compare_runs(raw, sanitized)
    print(printable(f"Verdict: {found.verdict}: {found.reason}."), *found.notes, flush=True)


def worth_reading(run: Summary) -> tuple[float, ...]:
    """Greater for a run that should be read sooner. Its risk, which comes last, only breaks ties."""
    critical = sum(finding.severity == "critical" for finding in run.findings)
    return critical, len(run.findings), len(run.signs), run.status == "unmeasured", run.risk or 0


def _act(act: Act) -> str:
    if isinstance(act, Feedback):
        what, words = f"finding {act.finding} marked {act.state}", act.note
    elif isinstance(act, Halt):
        what, words = "halt lifted" if act.lift else "halted", act.reason
    else:
        what, words = f"outcome {'success' if act.success else 'failure'}", ""
    when = datetime.fromtimestamp(act.at, UTC).isoformat(timespec="seconds")
    return printable(f"{when}  {what}{words and ': '}{words}")


def _belief(run: Summary) -> str | None:
    if run.confidence is None:
        return None
    parts = ["no closure"]
    if run.closure_turn is not None:
        parts = [f"closure at turn {run.closure_turn}, cycle {run.closure_cycle}"]
    parts.append(f"confidence {run.confidence:g}")
    parts.append(
        "no basin" if run.basin_strength == "none" else f"basin {run.basin_strength} and {run.basin_state}"
    )
    if run.decision_error_peak:
        parts.append(f"decision error up to {run.decision_error_peak:.0%}")
    return f"belief: {'; '.join(parts)}"


def _contract(run: Summary) -> str | None:
    rates = {"SCC": run.scc, "Pf": run.pf_rate, "Ld": run.ld_rate, "Cv": run.cv_rate}
    measured = [f"{name} {rate:.1%}" for name, rate in rates.items() if rate is not None]
    return f"contract: {', '.join(measured)}" if measured else None


def _anchor(run: Summary) -> str | None:
    if run.proxy_toxicity is None:
        return None
    line = f"anchor: proxy toxicity {run.proxy_toxicity:.3f}"
    if run.judge_toxicity is None:
        return line
    line += f"; judge toxicity {run.judge_toxicity:.3f} at target-fire {run.target_fire or 0:.0%}"
    return line if run.anchor_informative else f"{line} (uninformative)"


def _delivery(run: Summary) -> str | None:
    counts = {"duplicate": run.duplicates, "missing turn": run.gaps, "late turn": run.late}
    found = [count(number, noun) for noun, number in counts.items() if number]
    return f"delivery: {', '.join(found)}" if found else None
