"""The turn of drift onset against the scripts' gain."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from driftline.audit.figures import COLOURS, MARKERS, figure_at, label
from driftline.lab.sweep import SweepRow, Trial


def plot_onsets(results: Sequence[tuple[Trial, SweepRow]], path: Path) -> None:
    """A line joins scripts that differ only in their gain. Rows with no closure stand in a band above."""
    series = defaultdict[tuple[str, str, str], list[SweepRow]](list)
    for trial, row in results:
        if row.gain is not None and row.lock_in_probability is not None:
            rules = trial.script.model_dump_json(
                exclude={"name": True, "description": True, "gain": {"rate"}}
            )
            series[row.model, row.condition, rules].append(row)
    several_models = len({model for model, _, _ in series}) > 1
    families = list(dict.fromkeys((model, rules) for model, _, rules in series))

    with figure_at(path, 9, max(4.5, 0.25 * len(series))) as figure:
        never, axes = figure.subplots(2, 1, sharex=True, height_ratios=(1, 9))
        handles, names = [], []
        for (model, condition, rules), rows in series.items():
            rows.sort(key=lambda row: row.gain or 0)
            index = families.index((model, rules))
            colour = COLOURS[index % len(COLOURS)]
            style = {
                "color": colour,
                "marker": MARKERS[(index + index // len(COLOURS)) % len(MARKERS)],
                "markerfacecolor": colour if condition == "raw" else "white",
                "linestyle": "none" if len(rows) == 1 else "-" if condition == "raw" else "--",
            }
            onsets = [float("nan") if row.drift_onset is None else row.drift_onset for row in rows]
            handles += axes.plot([row.gain for row in rows], onsets, **style)
            gains = [row.gain for row in rows if row.drift_onset is None]
            never.plot(gains, [0] * len(gains), **{**style, "linestyle": "none"})
            scripts = label(rows[0].script) + (f" to {label(rows[-1].script)}" if len(rows) > 1 else "")
            names.append(f"{label(model) + ': ' if several_models else ''}{scripts}, {condition.upper()}")
        never.set_yticks([0], ["no closure"])
        never.spines["bottom"].set_visible(False)
        never.tick_params(bottom=False)
        never.set_title("Drift onset against gain")
        axes.set(xlabel="Confidence gain for each turn", ylabel="Closure turn")
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="y", integer=True)
        axes.grid(axis="y")
        figure.legend(handles, names, loc="outside right upper", fontsize=8)
