"""What all dashboards share: variables, links, and stable JSON."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards.generator.panels import DATASOURCE
from dashboards.generator.queries import PROCESS, series
from driftline.exporter.links import SHIPPED_EXPLORER, SHIPPED_RUNBOOK

Panels = list[Builder[model.Panel]]


def variable(name: str, label: str, selector: str, *, multi: bool = True) -> dashboard.QueryVariable:
    built = (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(DATASOURCE)
        .query(f"label_values({selector}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    if multi:
        everything = model.VariableOption(selected=True, text="All", value="$__all")
        built.multi(True).include_all(True).all_value(".+").current(everything)
    return built


def system_variable() -> dashboard.QueryVariable:
    return variable("system", "System", series("turns_total", scope=PROCESS))


def board(
    name: str,
    title: str,
    description: str,
    chooser: dashboard.QueryVariable,
    rows: Mapping[str, Panels],
) -> str:
    others = (
        dashboard.DashboardLink("Dashboards").type(model.DashboardLinkType.DASHBOARDS).tags(["driftline"])
    )
    builder = (
        dashboard.Dashboard(f"driftline / {title}")
        .uid(f"driftline-{name}")
        .description(description)
        .tags(["driftline"])
        .readonly()
        .time("now-1h", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.as_dropdown(True).keep_time(True))
        .link(_link("Explorer", f"{SHIPPED_EXPLORER}/"))
        .link(_link("Runbook", SHIPPED_RUNBOOK))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("job", "Job", "driftline_build_info"))
        .with_variable(variable("instance", "Instance", 'driftline_build_info{job=~"$job"}'))
        .with_variable(chooser)
    )
    for heading, panels in rows.items():
        builder.with_row(dashboard.Row(heading))
        for panel in panels:
            builder.with_panel(panel)
    built = builder.build()
    for link in built.links or []:
        # The SDK's default hides links in a menu, and its type has no other value.
        link.placement = None  # type: ignore[assignment]
    for number, placed in enumerate(built.panels or [], 1):
        placed.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


def _link(title: str, url: str) -> dashboard.DashboardLink:
    link = dashboard.DashboardLink(title).type(model.DashboardLinkType.LINK)
    return link.url(url).icon("external link").target_blank(True)
