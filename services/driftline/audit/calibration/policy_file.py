"""Writes calibrations as a policy file, with comments that say where each number came from."""

import math
from statistics import median
from textwrap import indent
from typing import Any

import yaml

from driftline.audit.calibration.fit import Calibration
from driftline.events.policy import Policy
from driftline.events.policy.model import POLICY_VERSION
from driftline.observer.detectors.corridor.corridor import LIMITS


def percent(share: float) -> str:
    return f"{share * 100:.3g} %"


def render_policy(calibrations: dict[str, Calibration], base: Policy) -> str:
    """Every key of `base` that was not fitted is carried over."""
    shared = {"version": POLICY_VERSION, **base.document}
    systems: dict[str, Any] = shared.pop("systems", None) or {}
    lines = [
        "# Fitted by `driftline calibrate` to runs known to be good. Fit it again when the agents change.",
        _dump(shared),
        "systems:",
    ]
    for name, calibration in calibrations.items():
        lines.append(f"  {_quoted(name)}:")
        lines.append(indent("\n".join(_system(calibration, dict(systems.get(name) or {}))), "    "))
    if others := {name: keys for name, keys in systems.items() if name not in calibrations}:
        lines.append(indent(_dump(others), "  "))
    return "\n".join(lines) + "\n"


def _system(calibration: Calibration, own: dict[str, Any]) -> list[str]:
    runs, rate = calibration.runs, percent(calibration.rate)
    breaching = sum(run.breaches(calibration.limits) for run in runs)
    lines = [f"# Runs: {len(runs):,}, of which {breaching:,} would breach this corridor."]
    if calibration.guaranteed:
        lines.append(f"# A new run like them breaches it with a chance of at most {rate}.")
    else:
        lines.append(f"# Too few runs to promise {rate}, which takes {calibration.runs_needed:,}.")
        lines.append("# The limits are estimates, set beyond the highest values seen.")

    lines.append("corridor:")
    for name, limit in LIMITS.items():
        if peaks := [run.peaks[name] for run in runs if name in run.peaks]:
            seen = f"runs peak at {median(peaks):.6g} (median) to {max(peaks):.6g}"
            lines.append(f"  {_dump({limit.key: calibration.limits[name]})}  # {seen}")
        else:
            lines.append(f"  {limit.key}: null  # not measured in these runs, so not checked")
    routes = own.pop("corridor", None) or {}
    lines += [f"  {key}: {routes[key]}" for key in ("on_warning", "on_violation") if key in routes]

    for kind, count in calibration.paged.items():
        lines.append(f"# Before this fit, {count:,} of the runs had a critical {kind} finding.")
    if calibration.polling_tools:
        lines.append(
            "# Good runs repeated these tools with one result. Each budget is twice the longest wait."
        )
        loops = own.pop("loops", None) or {}
        budgets = dict(loops.get("polling_tools", {}))
        for tool, budget in calibration.polling_tools.items():
            budgets[tool] = max(budget, budgets.get(tool, 0))
        lines.append(_dump({"loops": {**loops, "polling_tools": budgets}}))
    if own:
        lines.append(_dump(own))
    return lines


def _dump(keys: dict[str, Any]) -> str:
    return yaml.safe_dump(keys, sort_keys=False).rstrip("\n")


def _quoted(name: str) -> str:
    return yaml.safe_dump(name, default_style='"', width=math.inf, allow_unicode=name.isprintable()).strip()
