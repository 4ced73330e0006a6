"""SWE-agent's `.traj` files."""

from driftline.formats.logs.base import Json
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Result, read_content
from driftline.formats.values import as_object, first_label, objects

# Any other action is a line for the shell.
_COMMANDS = {
    *("create", "edit", "insert", "open", "goto", "scroll_up", "scroll_down", "filemap", "submit"),
    *("find_file", "search_dir", "search_file", "str_replace_editor"),
}
_REFUSALS = ("Your proposed edit has introduced new syntax error", "No replacement was performed")


class SweAgent(SessionLog):
    name = "SWE-agent"

    @staticmethod
    def matches(record: Json) -> bool:
        if not isinstance(steps := record.get("trajectory"), list):
            return False
        if not steps:
            return "info" in record and "history" in record
        return isinstance(steps[0], dict) and "action" in steps[0] and "observation" in steps[0]

    def read(self, record: Json) -> None:
        steps, info = objects(record["trajectory"]), as_object(record.get("info"))
        session = self.session(self.file.new_run_id(steps[:1]), "swe-agent")
        agent = as_object(as_object(record.get("replay_config")).get("agent"))
        session.model = first_label(as_object(agent.get("model")), "name")
        for number, raw in enumerate(objects(record.get("history"))):
            if raw.get("is_demo"):
                continue
            session.at(f"prompt {number}")
            text = read_content(raw, "\n").text
            if raw.get("role") != "system":
                session.hear(text)
                break
            session.tell(text)
        for number, step in enumerate(steps):
            session.at(number)
            session.say(first_label(step, "thought"))
            if action := first_label(step, "action"):
                command, seen = action.split(maxsplit=1)[0], step.get("observation")
                session.call(Call(None, command if command in _COMMANDS else "bash", action))
                session.answer(Result(None, None, seen, str(seen).lstrip().startswith(_REFUSALS) or None))
            session.flush()
        # There is usage for the whole run alone, and the last turn carries it.
        stats, status = as_object(info.get("model_stats")), first_label(info, "exit_status")
        session.spend(read_usage(stats, stats.get("instance_cost")))
        session.ending = None if status is None else _ending(status)
        if status or not self.file.growing:
            self.close(session)


def _ending(status: str) -> Json:
    """A run that is stopped submits what it has, as in "submitted (exit_cost)"."""
    cause = status.removeprefix("submitted").strip(" ()")
    if cause in ("", "skipped", "exit_command", "exit_forfeit"):
        return {}
    at_limit = any(word in cause for word in ("cost", "steps", "total_execution_time"))
    return failure(cause, at_limit=at_limit)
