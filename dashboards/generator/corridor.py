from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import findings, lines
from dashboards.generator.queries import quantile, rate, share

# The histogram, its title, its meaning, its unit and CorridorSpec's default limit.
_SIGNALS = (
    ("semantic_drift", "Semantic drift", "Distance of the latest observation from the task.", "none", 0.35),
    ("latency_drift_seconds", "Latency drift", "Latest latency minus the one before.", "s", 1.0),
    ("tool_entropy", "Tool entropy", "Spread of the run's calls over tools, in bits.", "none", 2.0),
    ("branching_pressure", "Branching pressure", "Open branches; a plain chain is 1.", "none", 8),
    ("retry_ratio", "Retry ratio", "Retries over turns.", "percentunit", 0.25),
    ("steps", "Steps", "Turns so far in the run.", "none", 64),
)


def corridor() -> str:
    turns = rate("corridor_turns_total")
    breaches: Panels = [
        findings("Open corridor findings", 'kind="corridor"', height=7),
        lines(
            "Turns by status",
            "Reported for every system. A breach is a finding only where the policy has a `corridor` key.",
            {"{{status}}": share(rate("corridor_turns_total", by="status"), turns, "on () group_left () ")},
            unit="percentunit",
            stacked=True,
            span=12,
        ),
        lines(
            "Breaches by signal",
            "Share of turns over each limit. If healthy runs breach, fit limits with `driftline calibrate`.",
            {
                "{{signal}}": share(
                    rate("corridor_breaches_total", by="signal"), turns, "on () group_left () "
                )
            },
            unit="percentunit",
            span=12,
        ),
    ]
    signals: Panels = [
        lines(
            title,
            f"{meaning} The dashed line is the default limit, which your policy may have changed.",
            {"{{system}} median": quantile(histogram, 0.5), "{{system}} p95": quantile(histogram, 0.95)},
            unit=unit,
            limit=limit,
        )
        for histogram, title, meaning, unit, limit in _SIGNALS
    ]
    rows = {"Breaches": breaches, "Signals": signals}
    return board("corridor", "Corridor", "Six signals against their limits.", system_variable(), rows)
