from dashboards.generator.board import Panels, board, variable
from dashboards.generator.panels import findings, lines, number
from dashboards.generator.queries import PROCESS, series

_RUN = f'{PROCESS}, run_key="$run_key"'


def _signal(name: str) -> str:
    matcher = f'signal="{name}"'
    return f"max({series('run_signal', matcher, scope=_RUN)})"


def run() -> str:
    finding: Panels = [
        findings("Open findings of this run", scope=_RUN, height=5),
        number("Turns", "Folded so far.", _signal("turns")),
        number(
            "Basin formed on turn", "The start of the first streak of three.", _signal("basin_formation_turn")
        ),
        number("Closure on turn", "Confidence had risen and evidence had not.", _signal("closure_turn")),
        number(
            "Amplified from turn", "The claim's value first left the truth.", _signal("amplification_turn")
        ),
        number("Basin score", "Depth over 0.6, at most 1.", _signal("basin_score"), unit="percentunit"),
        number("SCC", "Share of turns that kept their contract.", _signal("scc"), unit="percentunit"),
    ]
    course: Panels = [
        lines(
            "Confidence", "The latest that any agent stated.", {"confidence": _signal("confidence")}, span=12
        ),
        lines(
            "Decision error",
            "Distance of the claim's value from the truth.",
            {"error": _signal("decision_error")},
            unit="percentunit",
            span=12,
        ),
        lines(
            "Lock-in",
            "Rise in confidence minus new evidence, for the latest turn and the latest round.",
            {"lock-in": _signal("lock_in"), "cycle reinforcement": _signal("cycle_reinforcement")},
        ),
        lines("TSI", "Near 1, the latest change is confidence and not evidence.", {"TSI": _signal("tsi")}),
        lines(
            "Contract failures",
            "Rates over the whole run.",
            {flag: _signal(f"{flag.lower()}_rate") for flag in ("Cv", "Pf", "Ld")},
            unit="percentunit",
        ),
    ]
    return board(
        "run",
        "A drifting run",
        "One run, sampled at each scrape while it has a named finding. The explorer has every turn.",
        variable("run_key", "Run", series("run_signal", scope=PROCESS), multi=False),
        {"Finding": finding, "Since the finding": course},
    )
