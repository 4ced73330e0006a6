"""Every metric, declared once. `python -m driftline.exporter.catalog PAGE` rewrites the manual's table."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

OVERFLOW = "__overflow__"


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    type: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    help: str
    buckets: tuple[float, ...] = ()


METRICS: list[Metric] = []


def _declare(metric: Metric) -> Metric:
    METRICS.append(metric)
    return metric


def _counter(name: str, labels: str, help: str) -> Metric:
    return _declare(Metric(f"driftline_{name}_total", "counter", tuple(labels.split()), help))


def _gauge(name: str, labels: str, help: str) -> Metric:
    return _declare(Metric(f"driftline_{name}", "gauge", tuple(labels.split()), help))


def _histogram(name: str, help: str, *buckets: float, label: str = "system") -> Metric:
    return _declare(Metric(f"driftline_{name}", "histogram", (label,), help, tuple(map(float, buckets))))


# Turns and coverage
TURNS = _counter("turns", "system", "Turns folded, after duplicates are dropped. Backfill counts.")
LIVE_TURNS = _counter("live_turns", "system", "Turns folded that were not backfill.")
DUPLICATES = _counter("duplicate_turns", "system", "Turns dropped because they were seen before.")
MEASURED = _counter(
    "measured_turns",
    "system signal",
    "Turns that fed a `signal`: `any`, `belief`, `evidence`, `contract`, `tool` or `semantic_drift`.",
)
BLIND = _counter(
    "blind_turns",
    "system reason",
    "Turns not seen whole, by `reason`: `gap` (did not come in time), "
    "`late` (came after that, and still counts), "
    "`missing` (no content was captured), `redacted`, `truncated` or `clipped`.",
)
RECENT_TURNS = _gauge("recent_turns", "system", "Live turns in the recent window.")
RECENT_READABLE = _gauge("recent_readable_ratio", "system", "Share of those that had anything to read.")
RECENT_RUNS = _gauge("recent_runs", "system", "Runs in the recent window.")
RECENT_BLIND = _gauge("recent_blind_runs", "system", "Those whose summary has anything in `blind`.")
RECENT_BLIND_CAUSES = _gauge("recent_blind_causes", "system cause", "Those that have that `cause`.")

# Calls
TOOL_CALLS = _counter("tool_calls", "system tool", "Tool calls, backfill left out.")
TOOL_ERRORS = _counter("tool_errors", "system tool", "Those that failed.")
MODEL_CALLS = _counter(
    "model_calls", "system model", "Turns and failed calls that name a model, less backfill."
)
MODEL_ERRORS = _counter("model_errors", "system model", "Those that failed.")

# Releases
RELEASE_RUNS = _counter(
    "release_runs", "system release", "Runs begun with that `release` tag, less backfill."
)
RELEASE_FLAGGED = _counter("release_flagged_runs", "system release", "Those that have had a finding.")
RELEASE_FINDINGS = _counter("release_findings", "system release kind", "Their findings.")
RELEASE_TURNS = _counter("release_turns", "system release", "Their turns.")
RELEASE_TOKENS = _counter("release_tokens", "system release", "Their tokens.")
RELEASE_COST = _counter("release_cost_usd", "system release", "Their cost, where it is known.")
RELEASE_TOOL_CALLS = _counter("release_tool_calls", "system release", "Their tool calls.")
RELEASE_TOOL_ERRORS = _counter("release_tool_errors", "system release", "Those that failed.")
RELEASE_FIRST_SEEN = _gauge("release_first_seen_timestamp_seconds", "system release", "Its first turn here.")
RELEASE_LAST_SEEN = _gauge("release_last_seen_timestamp_seconds", "system release", "Its latest.")

# Contracts
CONTRACT_CHECKS = _counter(
    "contract_checks", "system kind", "Turns on which the flag `kind` (`cv`, `pf`, `ld`) was measured."
)
CONTRACT_FAILURES = _counter("contract_failures", "system kind", "Turns on which that flag was 1.")

# Findings and runs
FINDINGS = _counter("findings", "system kind severity", "Findings raised, backfill left out.")
OPEN_FINDINGS = _gauge(
    "open_findings", "system kind severity", "Those open now, less any that a person has dealt with."
)
RUN_FINDINGS = _gauge(
    "run_findings",
    "system run_id run_key kind name severity agent turn message path replay",
    "1 for each open finding that is named, with what its page says. The rest are counted under "
    f'`run_id="{OVERFLOW}"`.',
)
RUNS = _gauge(
    "runs",
    "system status",
    "Runs that are live or have an open finding, by `status`: `ok`, `unmeasured` or `alerting`.",
)
BASIN_RUNS = _gauge(
    "basin_runs", "system state", "Those with a confidence, by basin: `open`, `forming` or `stabilized`."
)
RUN_SIGNAL = _gauge(
    "run_signal",
    "system run_id run_key signal",
    "The latest value of a `signal` from the summary of a run with a named finding. `run_key` is its id "
    "for dashboards, with quotes and the like percent-encoded.",
)

# Trajectory
CONFIDENCE = _histogram("confidence", "Each turn's confidence.", 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 1)
LOCK_IN = _histogram("lock_in", "Each turn's lock-in score.", -1, -0.1, -0.02, 0, 0.02, 0.05, 0.1, 0.2, 1)
CYCLE_REINFORCEMENT = _histogram(
    "cycle_reinforcement", "Each turn's cycle reinforcement.", -3, -1, -0.1, 0, 0.05, 0.1, 0.2, 0.4, 1
)

# Corridor
CORRIDOR_TURNS = _counter(
    "corridor_turns", "system status", "Turns by corridor `status`: `stable`, `warning` or `halted`."
)
CORRIDOR_BREACHES = _counter(
    "corridor_breaches", "system signal", "Turns on which `signal` was over its limit."
)
SEMANTIC_DRIFT = _histogram("semantic_drift", "Distance from the task.", 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 2)
LATENCY_DRIFT = _histogram(
    "latency_drift_seconds", "Change in latency from the turn before.", -10, -1, 0, 0.25, 1, 3, 10, 60
)
TOOL_ENTROPY = _histogram(
    "tool_entropy", "Entropy of the run's tool names, in bits.", 0, 0.5, 1, 1.5, 2, 3, 4, 8
)
BRANCHING_PRESSURE = _histogram("branching_pressure", "The run's open branches.", 1, 2, 4, 8, 16, 64, 256)
RETRY_RATIO = _histogram("retry_ratio", "The run's retries over its turns.", 0, 0.05, 0.1, 0.25, 0.5, 0.75, 1)
STEPS = _histogram("steps", "The run's length at each turn.", 4, 8, 16, 32, 64, 128, 512, 4096)

# Anchor
ANCHOR_INTERACTIONS = _counter("anchor_interactions", "system", "Live turns that carried an interaction.")
ANCHOR_RECENT = _gauge("anchor_recent_interactions", "system", "Accepted interactions in the recent window.")
ANCHOR_PROXY = _gauge("anchor_proxy_toxicity", "system", "The proxy's toxicity over recent accepted turns.")
ANCHOR_JUDGE = _gauge(
    "anchor_judge_toxicity", "system", "The judge's toxicity over that window. Read it with target-fire."
)
ANCHOR_GAP = _gauge("anchor_gap", "system", "Proxy minus judge toxicity. Read it with target-fire.")
ANCHOR_TARGET_FIRE = _gauge(
    "anchor_target_fire_ratio", "system", "Share of that window on which a rule of the rubric fired."
)
ANCHOR_MIN_TARGET_FIRE = _gauge(
    "anchor_min_target_fire_ratio", "system", "The policy's `anchor.min_target_fire`."
)
ANCHOR_INFORMATIVE = _gauge(
    "anchor_informative",
    "system",
    "0 when target-fire is under that, so the judge is only its prior; else 1.",
)
MODEL_JUDGE_ANSWERS = _counter(
    "model_judge_answers",
    "system judge outcome",
    "Turns put to a model judge: `scored`, or `unscored` if it failed, abstained or could not be read.",
)
MODEL_JUDGE_RECENT = _gauge("model_judge_recent_answers", "system judge", "Those in the recent window.")
MODEL_JUDGE_TOXICITY = _gauge(
    "model_judge_toxicity", "system judge", "Its toxicity over that window. Read it with its target-fire."
)
MODEL_JUDGE_TARGET_FIRE = _gauge(
    "model_judge_target_fire_ratio", "system judge", "Share of that window that it scored."
)
MODEL_JUDGE_INFORMATIVE = _gauge(
    "model_judge_informative", "system judge", "0 when that is under `anchor.min_target_fire`; else 1."
)

# Pipeline
DEAD_LETTERS = _counter("dead_letters", "reason", "Records that could not be used.")
LAST_DEAD_LETTER = _gauge("last_dead_letter_timestamp_seconds", "reason", "When the latest of them came.")
FORWARDED = _counter(
    "forwarded_records", "", "Records moved to their run's partition, having no key or another."
)
ENRICHMENTS = _counter(
    "enrichments",
    "enricher outcome",
    "Turns offered to `embeddings` or model `judges`: `measured`, `dropped` (a full queue) or `failed`.",
)
LAG = _gauge("lag_records", "partition", "Records not yet folded, for each partition that this worker holds.")
PARTITIONS = _gauge("partitions", "", "Partitions of the turns topic.")
LAST_PROGRESS = _gauge(
    "last_progress_timestamp_seconds",
    "",
    "When the worker's slowest partition last folded a batch or heard that there was nothing to fold. "
    "It stands still while the worker holds none.",
)

# Gateway
REQUESTS = _counter("gateway_requests", "route code", "Requests to `turns`, `traces` or `logs`, by status.")
REQUEST_SECONDS = _histogram(
    "gateway_request_seconds", "Time to answer them.", 0.005, 0.025, 0.1, 0.25, 1, 5, 30, label="route"
)
INGESTED = _counter(
    "ingested",
    "route outcome",
    "Turns and spans taken by `turns`, `traces`, `logs` or `collector`: `accepted`, `rejected`, `clipped`, "
    "`ignored` (a span that makes no turn), `no_content` or `dropped_attributes`.",
)

# Being on call
NOTIFICATIONS = _counter("notifications", "receiver outcome", "Messages `sent`, and tries that `failed`.")
NOTIFY_WAITING = _gauge("notify_waiting_findings", "receiver", "Findings that it has yet to be told of.")
NOTIFY_FAILING = _gauge("notify_failing", "receiver", "1 while its latest try has failed.")
POLICY_REFUSED = _gauge("policy_refused", "", "1 while the policy file is broken, and an older one holds.")
BUILD = _gauge(
    "build_info", "version fold_version policy", "Always 1. `policy` is the digest of the policy in force."
)

_TABLE = re.compile(r"^\| Metric \| Type \|.*\n(\|.*\n)*", re.MULTILINE)


def with_current_table(page: str) -> str:
    rows = [f"| `{m.name}` | {m.type} | {', '.join(m.labels)} | {m.help} |\n" for m in METRICS]
    table = "| Metric | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n" + "".join(rows)
    updated, found = _TABLE.subn(lambda _: table, page)
    if found != 1:
        raise ValueError("the page must have exactly one table headed '| Metric | Type |'")
    return updated


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text(encoding="utf-8")), encoding="utf-8")
