"""Published summaries, made up without a fold."""

import msgspec

from driftline.events.outputs import Finding, Location, Summary
from driftline.log.base import Record


def summary(run_id, time=0.0, severity=None, resolved=False, status="ok", kind="closure", **fields):
    findings = [Finding("f", kind, severity, run_id, "s", 1, "a", "Why.")] if severity else []
    location = Location(0, fields.pop("offset", 0), 0, time, time, "live", [] if resolved else ["f"], "")
    given = {"system": "s", "turns": 1, "agents": ["a"]} | fields
    return Summary(
        run_id, status="alerting" if severity else status, findings=findings, log=location, **given
    )


def record(run, offset=0):
    return Record(0, offset, 0.0, run.run_id.encode(), msgspec.json.encode(run))
