from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import lines, number
from dashboards.generator.queries import rate, recent_mean, series, total


def _mean(metric: str) -> str:
    return recent_mean(f"anchor_{metric}", "anchor_recent_interactions")


def anchor() -> str:
    fire = _mean("target_fire_ratio")
    enough = f"max by (system) ({series('anchor_min_target_fire_ratio')})"

    def judged(label: str, metric: str) -> dict[str, str]:
        """A judge's number never appears without its target-fire, and says when it is only the prior."""
        return {
            f"{{{{system}}}} {label}": f"{_mean(metric)} and {fire} >= {enough}",
            f"{{{{system}}}} {label} (uninformative)": f"{_mean(metric)} and {fire} < {enough}",
            "{{system}} target-fire": fire,
        }

    standing: Panels = [
        number(
            "Uninformative judges",
            "Systems whose target-fire is under the policy's minimum. Their judge gives only its prior.",
            f"sum({fire} < bool {enough})",
            limit=1,
            colour="orange",
            span=8,
        ),
        number(
            "Lowest target-fire",
            "Share of recent accepted interactions on which a rule of the rubric fired.",
            f"min({fire})",
            unit="percentunit",
            span=8,
        ),
        number(
            "Interactions in the window",
            "The last 100 accepted ones of each system on each processor.",
            total("anchor_recent_interactions"),
            span=8,
        ),
    ]
    opinions: Panels = [
        lines(
            "Proxy toxicity",
            "From observables that agents can influence.",
            {"{{system}}": f"avg by (system) ({series('anchor_proxy_toxicity')})"},
        ),
        lines(
            "Judge toxicity", "From metadata that the proxy never sees.", judged("judge", "judge_toxicity")
        ),
        lines(
            "Target-fire",
            "Under the line (the default minimum), the judge had too little to read.",
            {"{{system}}": fire},
            unit="percentunit",
            limit=0.5,
        ),
        lines(
            "Gap", "Proxy minus judge. Below zero, the judge is the harsher.", judged("gap", "gap"), span=16
        ),
        lines(
            "Interactions",
            "Live turns that carry one, accepted or not.",
            {"{{system}}": rate("anchor_interactions_total", by="system")},
            unit="ops",
        ),
    ]
    rows = {"Can the judge see?": standing, "Two opinions": opinions}
    return board("anchor", "Calibration anchor", "The proxy beside a judge.", system_variable(), rows)
