"""How groups of runs compare with their baseline."""

from collections.abc import Sequence

from driftline.audit.fleet.results import Comparison, Measure
from driftline.cli.output.tables import print_table
from driftline.cli.output.terminal import count, printable
from driftline.exporter.links import Links, run_path


def print_comparisons(rows: Sequence[Comparison], by: str, links: Links | None) -> None:
    for row in rows:
        group = f"no {by}" if row.group is None else f"{by} {row.group}"
        against = "" if row.verdict in ("baseline", "not compared") else f", against {row.baseline}"
        print(printable(f"{row.system}, {group} ({count(row.runs, 'run')}{against}): {row.verdict}"))
        shown = [each for each in row.measures if each.value or each.baseline or each.name == "success"]
        headings = ("measure", "verdict", "value", "95 % interval", "baseline")
        print_table(headings, map(_cells, shown), text_columns=2)
        for measure in row.measures:
            if measure.verdict == "worse":
                print_regression(measure, links)
        print()


def _cells(measure: Measure) -> list[str]:
    verdict = {"worse": "WORSE", "baseline": "", "not compared": ""}.get(measure.verdict, measure.verdict)
    value, low, high, baseline = (
        _number(each, measure) for each in (measure.value, measure.low, measure.high, measure.baseline)
    )
    return [measure.title, verdict, value, f"{low} to {high}", baseline]


def _number(value: float | None, measure: Measure) -> str:
    if value is None:
        return ""
    return f"{value:.1%}" if measure.unit == "share" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_regression(measure: Measure, links: Links | None) -> None:
    before, now = _number(measure.baseline, measure), _number(measure.value, measure)
    print(printable(f"Worse: {measure.title}, from {before} to {now}."))
    for each in measure.culprits:
        print(printable(f"  {each.role} {each.name}: from {each.baseline:.2f} to {each.value:.2f} a run"))
    for run_id in measure.examples:
        link = links and links.explorer + run_path(run_id)
        print(printable(f"  read {link or run_id}"))
