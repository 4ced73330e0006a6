from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import lines, number
from dashboards.generator.queries import rate, recent_mean, series, share, total

_ENOUGH = f"max by (system) ({series('anchor_min_target_fire_ratio')})"


def _mean(metric: str) -> str:
    return recent_mean(f"anchor_{metric}", "anchor_recent_interactions")


def _judged(who: str, what: str, value: str, fire: str) -> dict[str, str]:
    """A judge's number never appears without its target-fire, and says when it rests on too little."""
    enough = f"on (system) group_left () {_ENOUGH}"
    return {
        f"{who} {what}": f"{value} and {fire} >= {enough}",
        f"{who} {what} (uninformative)": f"{value} and {fire} < {enough}",
        f"{who} target-fire": fire,
    }


def _model_judges() -> Panels:
    by, who = "system, judge", "{{system}} {{judge}}"
    fire = recent_mean("model_judge_target_fire_ratio", "model_judge_recent_answers", by)
    scored = f"{series('model_judge_target_fire_ratio')} * {series('model_judge_recent_answers')}"
    toxicity = share(
        f"sum by ({by}) ({series('model_judge_toxicity')} * {scored})", f"sum by ({by}) ({scored})"
    )
    return [
        lines(
            "Model judges' toxicity",
            "Over the sampled turns that each one scored. Its target-fire is the share that it scored.",
            _judged(who, "toxicity", toxicity, fire),
            span=16,
        ),
        lines(
            "Model judges' answers",
            "Unscored: the request failed, the answer could not be read, or the model abstained.",
            {f"{who} {{{{outcome}}}}": rate("model_judge_answers_total", by=f"{by}, outcome")},
            unit="ops",
        ),
    ]


def anchor() -> str:
    fire = _mean("target_fire_ratio")
    standing: Panels = [
        number(
            "Uninformative judges",
            "Systems whose target-fire is under the policy's minimum. Their judge gives only its prior.",
            f"sum({fire} < bool {_ENOUGH})",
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
            "Judge toxicity",
            "From metadata that the proxy never sees.",
            _judged("{{system}}", "judge", _mean("judge_toxicity"), fire),
        ),
        lines(
            "Target-fire",
            "Under the line (the default minimum), the judge had too little to read.",
            {"{{system}}": fire},
            unit="percentunit",
            limit=0.5,
        ),
        lines(
            "Gap",
            "Proxy minus judge. Below zero, the judge is the harsher.",
            _judged("{{system}}", "gap", _mean("gap"), fire),
            span=16,
        ),
        lines(
            "Interactions",
            "Live turns that carry one, accepted or not.",
            {"{{system}}": rate("anchor_interactions_total", by="system")},
            unit="ops",
        ),
    ]
    rows = {"Can the judge see?": standing, "Two opinions": opinions, "Model judges": _model_judges()}
    return board("anchor", "Calibration anchor", "The proxy beside a judge.", system_variable(), rows)
