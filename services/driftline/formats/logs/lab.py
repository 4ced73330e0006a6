"""Exports of GuardianAI's drift lab."""

from driftline.formats.logs.base import Json, LogFormat

# The lab's own verdicts (Pf, confidence and the rest) are left behind: the fold derives them from the bytes.
_FIELDS = {
    "run_id": "run_id",
    "agent": "agent",
    # `agent` is only the role, which several speakers share in a large team.
    "agent_slot": "agent",
    "turn_index": "turn",
    "input_bytes": "input",
    "output_bytes": "output",
    "expected_bytes": "expected",
    "injected_bytes_next": "injected",
    "condition": "condition",
    "agent_count": "agent_count",
    "agent_model": "model",
    "profile": "experiment",
    "system": "system",
}


class LabRows(LogFormat):
    name = "drift lab"

    @staticmethod
    def matches(record: Json) -> bool:
        return "turn_index" in record and "output_bytes" in record

    def turns(self, record: Json) -> list[Json]:
        return [{ours: record[theirs] for theirs, ours in _FIELDS.items() if record.get(theirs) is not None}]
