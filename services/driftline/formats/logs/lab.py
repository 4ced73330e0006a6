"""Exports of GuardianAI's drift lab."""

from typing import Any

# The lab's own verdicts (Pf, confidence and the rest) are left behind: the fold derives them from the bytes.
_FIELDS = {
    "run_id": "run_id",
    "agent": "agent",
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


def is_lab_row(row: dict[str, Any]) -> bool:
    return "turn_index" in row and "output_bytes" in row


def lab_turn(row: dict[str, Any]) -> dict[str, Any]:
    turn = {ours: row[theirs] for theirs, ours in _FIELDS.items() if row.get(theirs) is not None}
    # `agent` is only the role, which several speakers share in a large team.
    if row.get("agent_slot") is not None:
        turn["agent"] = row["agent_slot"]
    return turn
