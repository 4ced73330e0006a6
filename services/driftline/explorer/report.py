"""The explorer and some runs in one HTML file, to attach to an incident.

Data travels in gzipped base64 blocks. No text of a run can end one, and the page unpacks only what is opened.
"""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import msgspec

from driftline.audit.history import RunHistory
from driftline.events.outputs import Summary
from driftline.explorer.conclusions import with_conclusions
from driftline.explorer.listing import labels_of, urgency, words_of
from driftline.explorer.page import standalone_page
from driftline.explorer.timeline import MAX_TURNS
from driftline.explorer.twins import Candidate, twins
from driftline.explorer.views import ROW_FIELDS, rules_of, shorten, view_turn
from driftline.observer.detectors.belief.verdict import Comparison, compare_runs

REPORT_VERSION = 2

MAX_TEXT_CHARS = 50_000
MAX_TEXTS_BYTES = 20_000_000
"""Past this, as packed, only the turns of findings keep their text."""

_BLOCK_TURNS = 250
_PLAIN_RUNS = 500
_ALL_PAIRS_RUNS = 30


def render_report(histories: Sequence[RunHistory]) -> str:
    ordered = sorted(histories, key=lambda history: urgency(history.summary))
    blocks: dict[str, str] = {}
    room = MAX_TEXTS_BYTES
    for number, history in enumerate(ordered):
        for name, block in _run_blocks(history, room):
            blocks[f"run-{number}{name}"] = block
            room -= len(block) if name else 0
    summaries = [history.summary for history in ordered]
    blocks["index"] = _pack(_index(summaries, [history.summary for history in histories]))

    title = f"driftline report: {summaries[0].run_id if len(summaries) == 1 else f'{len(summaries):,} runs'}"
    data = (f'<script type="text/plain" id="{name}">{block}</script>' for name, block in blocks.items())
    return standalone_page(
        _text(title), "\n".join([f'<div id="app">{_plain(title, summaries)}</div>', *data])
    )


def _index(summaries: list[Summary], as_given: list[Summary]) -> dict[str, Any]:
    latest = {run.run_id: run for run in as_given}
    partners = _partners(list(latest.values()))

    def verdicts(run: Summary) -> list[tuple[str, Comparison]]:
        """The page never works one out itself. A large report has only those of its twins."""
        others = latest if len(latest) <= _ALL_PAIRS_RUNS else filter(None, [partners.get(run.run_id)])
        return [(other, compare_runs(run, latest[other])) for other in others]

    return {
        "version": REPORT_VERSION,
        "runs": [
            with_conclusions(run, None if run is latest[run.run_id] else number)
            for number, run in enumerate(summaries)
        ],
        "labels": [labels_of(run) for run in summaries],
        "words": [words_of(run) for run in summaries],
        "fields": ROW_FIELDS,
        "block_turns": _BLOCK_TURNS,
        "partners": [partners.get(run.run_id) for run in summaries],
        "verdicts": [verdicts(run) for run in summaries],
    }


def _partners(runs: list[Summary]) -> dict[str, str]:
    experiments = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.log.started_at if run.log else run.started_at or 0):
        if run.condition is not None and (run.experiment or len(runs) == 2):
            experiments[run.system, run.experiment].append(
                Candidate(run.run_id, run.condition, run.cycle_length)
            )
    return {run_id: twin for own in experiments.values() for run_id, twin in twins(own).items()}


def _run_blocks(history: RunHistory, room: int) -> Iterator[tuple[str, str]]:
    """The blocks of a run's texts, and then the unnamed one of its rows."""
    # A late turn is folded after those that follow it.
    steps = sorted(history.steps[:MAX_TURNS], key=lambda step: step.number)
    found_on = {finding.turn for finding in history.summary.findings}
    notices = []
    if len(history.steps) > MAX_TURNS:
        notices.append(f"Only the first {MAX_TURNS:,} turns are listed.")
    rows, complete = [], True
    for start in range(0, len(steps), _BLOCK_TURNS):
        texts = {}
        for step in steps[start : start + _BLOCK_TURNS]:
            row, text = view_turn(step)
            rows.append(row)
            if room > 0 or step.number in found_on:
                texts[step.number] = shorten(text, MAX_TEXT_CHARS)
            else:
                complete = False
        if texts:
            block = _pack(texts)
            room -= len(block)
            yield f"-texts-{start // _BLOCK_TURNS}", block
    if not complete:
        notices.append(
            "To keep this file small, the text of some turns is left out. A report on fewer runs has more."
        )
    policies = {step.signals.policy: step.policy for step in steps}
    rules = {digest: rules_of(policy) for digest, policy in policies.items()}
    yield "", _pack({"rows": rows, "rules": rules, "notices": notices})


def _pack(value: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(value), 6, mtime=0)).decode()


def _plain(title: str, summaries: list[Summary]) -> str:
    """What a viewer that runs no scripts shows, such as the preview in a ticket."""
    rows = "".join(
        f"<tr><td>{_text(run.run_id)}<td>{_text(run.system)}<td>{run.status}<td>{run.turns:,}<td>"
        + "<br>".join(_text(f"{f.kind} ({f.severity}), turn {f.turn}: {f.message}") for f in run.findings)
        + "\n"
        for run in summaries[:_PLAIN_RUNS]
    )
    rest = f" and {len(summaries) - _PLAIN_RUNS:,} more runs" if len(summaries) > _PLAIN_RUNS else ""
    return (
        f'<main class="plain"><h1>{_text(title)}</h1>'
        f"<p>Open this file in a browser with JavaScript to see the plots, the turns{rest}.</p>"
        f"<table><tr><th>Run<th>System<th>Status<th>Turns<th>Findings\n{rows}</table></main>"
    )


def _text(words: str) -> str:
    """Control characters go too, since a report may be printed to a terminal."""
    return escape("".join(char if char.isprintable() else "\ufffd" for char in words))
