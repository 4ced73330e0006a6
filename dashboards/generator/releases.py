from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import lines
from dashboards.generator.queries import rate, share

_RELEASE = "system, release"


def _per_run(metric: str, by: str = "") -> str:
    runs = rate("release_runs_total", by=_RELEASE)
    if not by:
        return share(rate(metric, by=_RELEASE), runs)
    return share(rate(metric, by=f"{_RELEASE}, {by}"), runs, f"on ({_RELEASE}) group_left () ")


def releases() -> str:
    legend = "{{system}} {{release}}"
    findings: Panels = [
        lines(
            "Runs begun",
            "By their `release` tag. A release with few runs gives noisy lines below.",
            {legend: rate("release_runs_total", by=_RELEASE)},
            unit="ops",
            span=12,
        ),
        lines(
            "Runs with a finding",
            "Against the runs begun in the same time. `driftline fleet` says whether a difference is real.",
            {legend: _per_run("release_flagged_runs_total")},
            unit="percentunit",
            span=12,
        ),
        lines(
            "Findings for each run",
            "By kind.",
            {f"{legend} {{{{kind}}}}": _per_run("release_findings_total", "kind")},
            span=12,
        ),
        lines(
            "Tool calls that failed",
            "The share of the release's calls.",
            {
                legend: share(
                    *(rate(f"release_tool_{each}_total", by=_RELEASE) for each in ("errors", "calls"))
                )
            },
            unit="percentunit",
            span=12,
        ),
    ]
    spending: Panels = [
        lines(
            title,
            "The mean, against the runs begun in the same time.",
            {legend: _per_run(metric)},
            unit="short",
        )
        for title, metric in (
            ("Turns for each run", "release_turns_total"),
            ("Tokens for each run", "release_tokens_total"),
            ("US dollars for each run", "release_cost_usd_total"),
        )
    ]
    rows = {"Findings": findings, "Spending": spending}
    return board("releases", "Releases", "Whether a release made the agents worse.", system_variable(), rows)
