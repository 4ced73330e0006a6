"""The few kinds of panel that the dashboards use, in one style."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.generator.queries import SYSTEM, rate, series
from driftline.exporter.links import SHIPPED_EXPLORER

DATASOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
_Setting = model.DynamicConfigValue


def _query(expression: str, legend: str = "", index: int = 0) -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(DATASOURCE).expr(expression).legend_format(legend)
    return query.ref_id(chr(ord("A") + index))


def _steps(base: str, limit: float | None, beyond: str) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(None, base)] + ([] if limit is None else [model.Threshold(limit, beyond)])
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def number(
    title: str,
    description: str,
    expression: str,
    *,
    unit: str = "short",
    limit: float | None = None,
    colour: str = "red",
    span: int = 4,
) -> stat.Panel:
    """Plain until it reaches `limit`. It is never green: no data must not look healthy."""
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(_query(expression).instant())
        .unit(unit)
        .no_value("No data")
        .thresholds(_steps("text", limit, colour))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .span(span)
        .height(4)
    )


def lines(
    title: str,
    description: str,
    queries: Mapping[str, str],
    *,
    unit: str = "none",
    limit: float | None = None,
    stacked: bool = False,
    span: int = 8,
) -> timeseries.Panel:
    """`queries` maps each legend to its expression. `limit` is drawn as a dashed line."""
    targets: list[Builder[Dataquery]] = [
        _query(expression, legend, index).range()
        for index, (legend, expression) in enumerate(queries.items())
    ]
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets(targets)
        .unit(unit)
        .no_value("Not measured")
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(
            common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
        )
        .line_width(2)
        .axis_soft_min(0)
        .span(span)
        .height(8)
    )
    if unit == "percentunit":
        panel.axis_soft_max(1)
    if stacked:
        panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)).fill_opacity(30)
    if limit is not None:
        dashed = common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_steps("transparent", limit, "orange")).thresholds_style(dashed)
    return panel


def distribution(title: str, description: str, histogram: str) -> heatmap.Panel:
    query = _query(rate(f"{histogram}_bucket", by="le"), "{{le}}").range().format(PromQueryFormat.HEATMAP)
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges")
    return (
        heatmap.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(query)
        .unit("none")
        .calculate(False)
        .color(colours.steps(64).exponent(0.5))
        .max_data_points(120)
        .span(8)
        .height(8)
    )


def findings(title: str, *matchers: str, scope: str = SYSTEM, height: int = 9) -> table.Panel:
    """Open findings, critical first. A row links to its turn in the explorer and to its run's dashboard."""
    columns = ["severity", "kind", "system", "run_id", "agent", "turn", "message", "path", "run_key"]
    expression = f"max by ({', '.join(columns)}) ({series('run_findings', *matchers, scope=scope)})"
    order = {
        "excludeByName": {"Time": True, "Value": True},
        "indexByName": {column: index for index, column in enumerate(columns)},
    }
    # `path` is percent-encoded by the exporter.
    explorer = {"title": "Open in the explorer", "url": SHIPPED_EXPLORER + "${__data.fields.path:raw}"}
    run = {
        "title": "Run dashboard",
        "url": "/d/driftline-run?var-run_key=${__data.fields.run_key:percentencode}&${datasource:queryparam}",
    }
    colours = {"critical": {"color": "red", "index": 0}, "warning": {"color": "orange", "index": 1}}
    panel = (
        table.Panel()
        .title(title)
        .description("Click a sentence to open its turn in the explorer, or a run for its dashboard.")
        .datasource(DATASOURCE)
        .with_target(_query(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=order))
        # Under any other unit Grafana rewrites an id such as 007 as a number.
        .unit("string")
        .sort_by([common.TableSortByFieldState().display_name("severity")])
        .override_by_name("path", [_Setting("custom.hidden", True)])
        .override_by_name("run_key", [_Setting("custom.hidden", True)])
        .override_by_name("message", [_Setting("links", [explorer | {"targetBlank": True}])])
        .override_by_name("run_id", [_Setting("links", [run]), _Setting("custom.width", 220)])
        .override_by_name(
            "severity",
            [
                _Setting("mappings", [{"type": "value", "options": colours}]),
                _Setting("custom.cellOptions", {"type": "color-text"}),
                _Setting("custom.width", 100),
            ],
        )
        .span(24)
        .height(height)
    )
    for column, width in {"kind": 100, "system": 140, "agent": 140, "turn": 70}.items():
        panel.override_by_name(column, [_Setting("custom.width", width)])
    return panel
