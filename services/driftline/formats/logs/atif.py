"""The Agent Trajectory Interchange Format, which Harbor and others write."""

import re
from pathlib import Path

from driftline.formats.logs.base import Json, load_beside, text_of
from driftline.formats.logs.endings import failure
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import read_usage
from driftline.formats.messages import Call, Message, Result
from driftline.formats.values import as_object, as_text, first_label, objects

_PART = re.compile(r"(.*trajectory)\..+\.json")
_CONTINUATION = re.compile(r"\.cont-\d+\.json$")


class Atif(SessionLog):
    name = "ATIF"

    @staticmethod
    def matches(record: Json) -> bool:
        return isinstance(version := record.get("schema_version"), str) and version.startswith("ATIF-")

    def read(self, record: Json) -> None:
        path = self.file.path
        first, root = _first_file(path) or (path, record)
        trial = first.parent.parent if first.parent.name == "agent" else None
        run_id = self.file.new_run_id(root.get("session_id"), label=trial.name if trial else None, path=first)
        session = self._trajectory(record, run_id, "" if first == path else self.file.stem)
        if _CONTINUATION.search(path.name):
            session.delegated = False
        if trial and not record.get("continued_trajectory_ref"):
            error = as_object(load_beside(trial / "result.json").get("exception_info"))
            if name := first_label(error, "exception_type"):
                session.ending = failure(name, at_limit=name == "AgentTimeoutError")
        self.close(session)

    def _trajectory(self, record: Json, run_id: str, thread: str) -> Session:
        agent = as_object(record.get("agent"))
        session = self.session(run_id, first_label(agent, "name") or "agent", thread)
        steps = [step for step in objects(record["steps"]) if not step.get("is_copied_context")]
        inner = {
            each.get("trajectory_id") or at: each
            for at, each in enumerate(objects(record.get("subagent_trajectories")))
        }
        delegates = False
        for number, step in enumerate(steps):
            results = objects(as_object(step.get("observation")).get("results"))
            for reference in (
                each for result in results for each in objects(result.get("subagent_trajectory_ref"))
            ):
                delegates = True
                if child := inner.pop(name := reference.get("trajectory_id"), None):
                    self.close(self._trajectory(child, run_id, f"{thread}{name}"))
            session.at(number, step.get("timestamp"))
            session.model = first_label(step, "model_name") or first_label(agent, "model_name")
            _step(step, results, session)
        for name, child in inner.items():
            self.close(self._trajectory(child, run_id, f"{thread}{name}"))
        # The totals may include sub-agents and earlier files, so they serve only where no step has its own.
        if not delegates and not thread and not any(step.get("metrics") for step in steps):
            totals = {
                key.removeprefix("total_"): value
                for key, value in as_object(record.get("final_metrics")).items()
            }
            session.spend(read_usage(totals, totals.get("cost_usd")))
        return session


def _step(step: Json, results: list[Json], session: Session) -> None:
    text, seen = text_of(step.get("message")), [text_of(result.get("content")) for result in results]
    if step.get("source") != "agent" and not step.get("tool_calls") and not step.get("metrics"):
        (session.hear if step.get("source") == "user" else session.tell)(text)
        session.tell("\n".join(filter(None, seen)))
        return
    metrics = as_object(step.get("metrics"))
    session.spend(read_usage(as_object(metrics.get("extra")) | metrics, metrics.get("cost_usd")))
    calls = [
        Call(first_label(call, "tool_call_id"), call.get("function_name"), call.get("arguments"))
        for call in objects(step.get("tool_calls"))
    ]
    # Terminus may leave its commands inside the message.
    if not calls and (commands := objects((plan := as_object(text)).get("commands"))):
        calls = [Call(None, "bash_command", {"keystrokes": each.get("keystrokes")}) for each in commands]
        text = "\n".join(filter(None, (first_label(plan, "analysis"), first_label(plan, "plan"))))
    session.reply(Message("agent", text, calls))
    unnamed = []
    for result, content in zip(results, seen, strict=True):
        if (call_id := first_label(result, "source_call_id")) and session.find_call(call_id):
            session.answer(Result(call_id, None, content))
        elif content is not None:
            unnamed.append(content)
    # One screen may answer several commands, and then it is the last one's.
    while len(session.open_calls) > len(unnamed):
        session.close_call(0)
    for content in unnamed:
        if session.open_calls:
            session.answer(Result(None, None, content))
        else:
            session.tell(content)


def _first_file(path: Path) -> tuple[Path, Json] | None:
    """That of the run, if this one is a sub-agent's or goes on from another."""
    if (part := _PART.fullmatch(path.name)) and (
        root := load_beside(first := path.with_name(f"{part[1]}.json"))
    ):
        return first, root
    for folder in path.parents[:2] if path.name != "trajectory.json" else ():
        root = load_beside(folder / "trajectory.json")
        if re.search(rf'_(?:path|ref)":"(?:[^"]*/)?{re.escape(path.name)}"', as_text(root)):
            return folder / "trajectory.json", root
    return None
