from dashboards.generator.board import Panels, board, system_variable
from dashboards.generator.panels import lines, number
from dashboards.generator.queries import PROCESS, quantile, rate, series, total


def pipeline() -> str:
    progress = series("last_progress_timestamp_seconds", scope=PROCESS)
    lag = series("lag_records", scope=PROCESS)
    # A spare worker holds no partition, so it has no progress to make.
    waiting = f"(timestamp({progress}) - {progress}) and on (job, instance) {lag}"
    owned = f"count(count by (partition) ({lag}))"
    unwatched = f"max({series('partitions', scope=PROCESS)}) - ({owned} or vector(0))"
    health: Panels = [
        number("Processors", "Those that answer Prometheus.", f"count({progress})"),
        number("Targets down", "Processes that do not answer.", f"sum(1 - up{{{PROCESS}}})", limit=1),
        number("Unwatched partitions", "No selected processor holds their runs.", unwatched, limit=1),
        number("Lag", "Records waiting to be folded.", total("lag_records", scope=PROCESS)),
        number(
            "Since progress",
            "The worst processor. An idle one stays near zero; past 60 s it is stalled.",
            f"max(clamp_min({waiting}, 0))",
            unit="s",
            limit=60,
        ),
        number(
            "Policies and folds",
            "More than one in use means a rollout, or processes with different policy files.",
            f"count(count by (fold_version, policy) ({series('build_info', scope=PROCESS)}))",
            limit=2,
            colour="orange",
        ),
    ]
    flow: Panels = [
        lines(
            "Turns",
            "Folded by each processor.",
            {"{{instance}}": rate("turns_total", by="instance")},
            unit="ops",
            stacked=True,
        ),
        lines(
            "Lag by partition",
            "One high partition is one busy run or one slow processor.",
            {"{{partition}}": total("lag_records", by="partition", scope=PROCESS)},
            unit="short",
        ),
        lines(
            "Time since progress",
            "Since a processor folded a batch, or heard that there was none.",
            {"{{instance}}": f"clamp_min({waiting}, 0)"},
            unit="s",
            limit=60,
        ),
        lines(
            "Dead letters",
            "Records that could not be used.",
            {"{{reason}}": rate("dead_letters_total", by="reason", scope=PROCESS)},
            unit="ops",
        ),
        lines(
            "Disorder",
            "Duplicates and forwards do no harm. Late turns call for a longer reorder window.",
            {
                "duplicate": rate("duplicate_turns_total"),
                "forwarded": rate("forwarded_records_total", scope=PROCESS),
                "{{reason}}": rate("blind_turns_total", 'reason=~"gap|late"', by="reason"),
            },
            unit="ops",
        ),
        lines(
            "Embeddings and model judges",
            "A dropped or failed turn is unmeasured for that signal alone.",
            {"{{enricher}} {{outcome}}": rate("enrichments_total", by="enricher, outcome", scope=PROCESS)},
            unit="ops",
        ),
    ]
    gateway: Panels = [
        lines(
            "Requests",
            "By route and HTTP status.",
            {"{{route}} {{code}}": rate("gateway_requests_total", by="route, code", scope=PROCESS)},
            unit="reqps",
        ),
        lines(
            "Time to answer, p95",
            "A request is answered once its turns are durable.",
            {"{{route}}": quantile("gateway_request_seconds", 0.95, by="route", scope=PROCESS)},
            unit="s",
        ),
        lines(
            "Turns and spans taken",
            "By what became of them.",
            {"{{outcome}}": rate("ingested_total", by="outcome", scope=PROCESS)},
            unit="ops",
        ),
    ]
    resources: Panels = [
        lines(
            "CPU",
            "Share of one core. A processor near 100 % is full.",
            {"{{instance}}": f"rate(process_cpu_seconds_total{{{PROCESS}}}[$__rate_interval])"},
            unit="percentunit",
        ),
        lines(
            "Memory",
            "Resident. It follows the number of live runs.",
            {"{{instance}}": f"process_resident_memory_bytes{{{PROCESS}}}"},
            unit="bytes",
        ),
        lines(
            "Live runs",
            "Held by each processor.",
            {"{{instance}}": total("runs", by="instance")},
            unit="short",
        ),
    ]
    rows = {"Health": health, "Flow": flow, "Gateway": gateway, "Resources": resources}
    return board("pipeline", "Pipeline health", "Whether driftline is keeping up.", system_variable(), rows)
