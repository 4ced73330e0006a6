from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import distribution, findings, lines, number
from dashboards.generator.queries import rate, recent_mean, share, total
from driftline.observer.state import KINDS


def fleet() -> str:
    turns = rate("turns_total")
    open_now: Panels = [
        number(
            "Critical findings",
            "Those that page, and are open now.",
            total("open_findings", 'severity="critical"'),
            limit=1,
        ),
        number(
            "Warnings",
            "Those that open a ticket, and are open now.",
            total("open_findings", 'severity="warning"'),
            limit=1,
            colour="orange",
        ),
        number(
            "Unmeasured runs",
            "Live runs that could not be seen whole. They are not known to be healthy.",
            total("runs", 'status="unmeasured"'),
            limit=1,
            colour="purple",
        ),
        number(
            "Basins forming",
            "Live runs whose confidence is rising with no new evidence. This comes before closure.",
            total("basin_runs", 'state="forming"'),
            limit=1,
            colour="yellow",
        ),
        number("Live runs", "Runs that are going on, or still have an open finding.", total("runs")),
        number("Turns a second", "After duplicates are dropped.", turns),
        findings("Open findings"),
        lines(
            "Open findings over time",
            "Every open finding, named above or not.",
            {"{{kind}} {{severity}}": total("open_findings", by="kind, severity")},
            stacked=True,
            span=12,
        ),
        lines(
            "Live runs by status",
            "`alerting` has a finding; `unmeasured` could not be read.",
            {"{{status}}": total("runs", by="status")},
            stacked=True,
            span=12,
        ),
    ]
    # The last row of panels is widened to fill the grid.
    last_row = len(KINDS) % 4 or 4
    kinds: Panels = [
        lines(
            detector.title,
            f"{detector.help} Findings raised in a minute.",
            {"{{system}}": "60 * " + rate("findings_total", f'kind="{kind}"', by="system")},
            span=6 if index < len(KINDS) - last_row else 24 // last_row,
        )
        for index, (kind, detector) in enumerate(KINDS.items())
    ]
    errors: Panels = [
        lines(
            f"{what.title()} errors",
            f"The share of each {what}'s calls that fail, across runs.",
            {
                f"{{{{{what}}}}}": share(
                    rate(f"{what}_errors_total", by=what), rate(f"{what}_calls_total", by=what)
                )
            },
            unit="percentunit",
            span=12,
        )
        for what in ("tool", "model")
    ]
    flags = {
        "cv": ("Cv: contract violations", "The output differs from `expected` in some byte."),
        "pf": ("Pf: parse failures", "The output is not exactly one strict JSON object."),
        "ld": ("Ld: logic failures", "The output parses but breaks its contract."),
    }
    contracts: Panels = [
        lines(
            title,
            f"{meaning} As a share of the turns on which it was measured.",
            {
                "{{system}}": share(
                    rate("contract_failures_total", f'kind="{kind}"', by="system"),
                    rate("contract_checks_total", f'kind="{kind}"', by="system"),
                )
            },
            unit="percentunit",
        )
        for kind, (title, meaning) in flags.items()
    ]
    trajectory: Panels = [
        distribution(
            "Lock-in", "Rise in confidence minus new evidence. From 0.02 a turn is positive.", "lock_in"
        ),
        distribution(
            "Cycle reinforcement", "Lock-in summed over one round of the agents.", "cycle_reinforcement"
        ),
        distribution("Confidence", "As the agents state it.", "confidence"),
        lines(
            "Live runs by basin state",
            "A basin forms after three positive turns, and stabilises once confidence rests at 0.95.",
            {"{{state}}": total("basin_runs", by="state")},
            stacked=True,
            span=24,
        ),
    ]
    coverage: Panels = [
        lines(
            "Readable turns",
            "Share of each system's recent turns with anything to read. Under the line, it is unmeasured.",
            {"{{system}}": recent_mean("recent_readable_ratio", "recent_turns")},
            unit="percentunit",
            limit=0.5,
        ),
        lines(
            "Coverage by signal",
            "Share of turns that fed each signal. Closure needs `belief`.",
            {"{{signal}}": share(rate("measured_turns_total", by="signal"), turns, "on () group_left () ")},
            unit="percentunit",
        ),
        lines(
            "Blind spots",
            "Turns a second that were absent, late, cut or redacted.",
            {"{{reason}}": rate("blind_turns_total", by="reason")},
            unit="ops",
        ),
    ]
    rows = {
        "Findings": open_now,
        "By kind": kinds,
        "Errors": errors,
        "Contracts": contracts,
        "Trajectory": trajectory,
        "Coverage": coverage,
    }
    return board("fleet", "Fleet drift", "What is drifting now, across systems.", system_variable(), rows)
