"""The anchor's three panels: proxy, judge and target-fire."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.audit.anchor import CohortRow
from driftline.audit.figures import COLOURS, MARKERS, figure_at, label
from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_BARS = 150

_PANELS = {
    "proxy_toxicity": "Proxy toxicity",
    "judge_toxicity": "Judge toxicity",
    "target_fire": "Target-fire",
}
_UNINFORMATIVE = "uninformative judge"
_SETTING = re.compile(r"(.+)/(\w+)=(-?[0-9]{1,15}(?:\.[0-9]+)?)")

_Lines = dict[str, list[tuple[float, CohortRow]]]


def plot_cohorts(rows: Sequence[CohortRow], path: Path) -> None:
    """Cohorts named like `adaptive/rho=0.3` are lines over that setting. Any others are bars."""
    rows = [row for row in rows if row.accepted]
    if not rows:
        raise DriftlineError("there is nothing to plot: no interaction was accepted")
    if sweep := _as_lines(rows):
        with figure_at(path, 12, 4.3) as figure:
            _draw_lines(figure, *sweep)
    elif len(rows) > MAX_BARS:
        raise DriftlineError(f"a plot shows at most {MAX_BARS} cohorts, and there are {len(rows):,}")
    else:
        with figure_at(path, 12, 1.6 + 0.3 * len(rows)) as figure:
            _draw_bars(figure, rows)


def _as_lines(rows: Sequence[CohortRow]) -> tuple[str, _Lines] | None:
    lines: _Lines = defaultdict(list)
    settings = set()
    for row in rows:
        if not (match := _SETTING.fullmatch(row.cohort or "")):
            return None
        lines[match[1]].append((float(match[3]), row))
        settings.add((row.system, match[2]))
    if len(settings) > 1 or len(lines) > len(COLOURS) or len(lines) == len(rows):
        return None
    return settings.pop()[1], lines


def _draw_lines(figure: "Figure", setting: str, lines: _Lines) -> None:
    legend = {}
    for field, axes in zip(_PANELS, _panels(figure, share_y=False), strict=True):
        for index, (name, points) in enumerate(lines.items()):
            points.sort(key=lambda point: point[0])
            # Lines often coincide, so each marker is smaller than the one under it.
            size = 11 - 7 * index / len(lines)
            (legend[name],) = axes.plot(
                [x for x, _ in points],
                [getattr(row, field) for _, row in points],
                color=COLOURS[index],
                marker=MARKERS[index],
                markersize=size,
            )
            if blind := [(x, getattr(row, field)) for x, row in points if _is_blind(row, field)]:
                xs, ys = zip(*blind, strict=True)
                axes.plot(
                    xs, ys, MARKERS[index], color=COLOURS[index], markersize=size, markerfacecolor="white"
                )
        axes.set(xlabel=label(setting), ylim=(-0.05, 1.05))
        axes.grid(axis="y")
        if field == "target_fire":
            axes.yaxis.set_major_formatter(_percent)
    handles, names = list(legend.values()), [label(name) for name in legend]
    if any(not row.anchor_informative for points in lines.values() for _, row in points):
        handles += axes.plot([], [], "o", color="#555555", markerfacecolor="white")
        names.append(f"hollow: {_UNINFORMATIVE}")
    figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 5))


def _draw_bars(figure: "Figure", rows: Sequence[CohortRow]) -> None:
    several_systems = len({row.system for row in rows}) > 1
    names = [row.title(several_systems) for row in rows]
    hatched = []
    for field, axes in zip(_PANELS, _panels(figure, share_y=True), strict=True):
        values = [getattr(row, field) for row in rows]
        bars = axes.barh(range(len(rows)), values, color=COLOURS[0], edgecolor=COLOURS[0])
        shown = [_percent(value) if field == "target_fire" else f"{value:.3f}" for value in values]
        axes.bar_label(bars, shown, padding=3, fontsize=8)
        for bar, row in zip(bars, rows, strict=True):
            if _is_blind(row, field):
                bar.set(facecolor="white", hatch="///")
                hatched.append(bar)
        axes.set(xlim=(0, 1.12), ylim=(len(rows) - 0.4, -0.6))
        axes.set_yticks(range(len(rows)), map(label, names))
        axes.grid(axis="x")
        if field == "target_fire":
            axes.xaxis.set_major_formatter(_percent)
    if hatched:
        figure.legend(hatched[:1], [_UNINFORMATIVE], loc="outside lower center")


def _panels(figure: "Figure", share_y: bool) -> list["Axes"]:
    panels: list[Axes] = list(figure.subplots(1, len(_PANELS), sharey=share_y))
    for axes, title in zip(panels, _PANELS.values(), strict=True):
        axes.set_title(title)
    return panels


def _is_blind(row: CohortRow, field: str) -> bool:
    return field != "proxy_toxicity" and not row.anchor_informative


def _percent(value: float, _position: object = None) -> str:
    return f"{value:.0%}"
