"""PromQL that follows the dashboards' variables."""

PROCESS = 'job=~"$job", instance=~"$instance"'
SYSTEM = f'{PROCESS}, system=~"$system"'


def series(metric: str, *matchers: str, scope: str = SYSTEM) -> str:
    return f"driftline_{metric}{{{', '.join((scope, *matchers))}}}"


def _by(labels: str) -> str:
    return f"sum by ({labels}) " if labels else "sum"


def total(metric: str, *matchers: str, by: str = "", scope: str = SYSTEM) -> str:
    return f"{_by(by)}({series(metric, *matchers, scope=scope)})"


def rate(metric: str, *matchers: str, by: str = "", scope: str = SYSTEM) -> str:
    return f"{_by(by)}(rate({series(metric, *matchers, scope=scope)}[$__rate_interval]))"


def share(part: str, whole: str, matching: str = "") -> str:
    """No value, rather than NaN or 0, while nothing is measured."""
    return f"{part} / {matching}({whole} > 0)"


def quantile(histogram: str, level: float, by: str = "system", scope: str = SYSTEM) -> str:
    buckets = rate(f"{histogram}_bucket", by=f"{by}, le", scope=scope)
    observed = rate(f"{histogram}_count", by=by, scope=scope)
    return f"histogram_quantile({level}, {buckets}) and {observed} > 0"


def recent_mean(metric: str, weight: str, by: str = "system") -> str:
    """A mean over all workers' recent windows."""
    return share(f"sum by ({by}) ({series(metric)} * {series(weight)})", total(weight, by=by))
