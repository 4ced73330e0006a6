"""Findings grouped by cause, and each kind's share of false ones."""

from typing import Any

from driftline.audit.replay import location_of, run_key
from driftline.events.outputs import Summary
from driftline.explorer.listing import cause_of, state_of
from driftline.explorer.tables import Tables

MAX_CAUSES = 100

_OF_SYSTEM = "FROM findings WHERE system = coalesce(?, system)"
_CAUSES = f"""
SELECT cause, system, kind, name, agent, tool, count(DISTINCT id) AS runs,
    count(DISTINCT id) FILTER (WHERE open) AS open_runs, max(open AND critical) AS paging, count(*) OVER ()
{_OF_SYSTEM} GROUP BY cause ORDER BY paging DESC, open_runs DESC, runs DESC, cause LIMIT {MAX_CAUSES}
"""
_CAUSE_FIELDS = ("id", "system", "kind", "name", "agent", "tool", "runs", "open", "critical")
_KINDS = f"""
SELECT kind, count(*), count(*) FILTER (WHERE marked != 'open'), count(*) FILTER (WHERE marked = 'false')
{_OF_SYSTEM} GROUP BY kind ORDER BY count(*) DESC
"""
_KIND_FIELDS = ("kind", "findings", "judged", "mistaken")
_SEEN = """
SELECT id, nullif(origin, (SELECT max(origin) FROM runs WHERE runs.id = seen.id)), turn, message, time
FROM (SELECT *, {} AS time FROM findings WHERE cause = ?) AS seen
"""


def finding_rows(run: Summary) -> list[tuple[Any, ...]]:
    place = location_of(run)
    return [
        (
            *(run_key(run.run_id), place.first_offset),
            *(cause_of(each), each.system, each.kind, each.name, each.agent, each.tool),
            *(each.severity == "critical", state_of(run, each) == "open", each.state or "open"),
            *(place.started_at, place.updated_at, each.turn, each.message),
        )
        for each in run.findings
    ]


def find_causes(tables: Tables, system: str | None) -> dict[str, Any]:
    """Open ones come first. A cause lasts from its first run's start to the last turn of any of its runs."""

    def seen(time: str, cause: str) -> dict[str, Any]:
        ((key, life, turn, message, at),) = tables.rows(_SEEN.format(time), cause)
        life = None if life is None else str(life)
        return {"run_id": key.decode(), "life": life, "turn": turn, "message": message, "at": at}

    rows = tables.rows(_CAUSES, system)
    causes = [
        dict(zip(_CAUSE_FIELDS, row[:-1], strict=True))
        | {"first": seen("min(started_at)", row[0]), "last": seen("max(updated_at)", row[0])}
        for row in rows
    ]
    kinds = [dict(zip(_KIND_FIELDS, row, strict=True)) for row in tables.rows(_KINDS, system)]
    return {"causes": causes, "total": rows[0][-1] if rows else 0, "kinds": kinds}
