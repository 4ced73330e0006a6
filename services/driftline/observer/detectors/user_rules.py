"""The policy's own rules."""

from typing import TYPE_CHECKING, Any

import msgspec

from driftline.events.policy.rules import MAX_RULES, Rule
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.reading.conditions import Subject, UnjudgedError
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class UserRules(Detector):
    kind, title = "rule", "Your rule"
    help = "One of the rules in your policy matched."
    apart = 1
    takes = concerns.OPTED_IN

    first_matches: dict[str, int] = msgspec.field(default_factory=dict)
    """Of the rules that read the run. Its counts only grow, so each of those is one incident."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        rules = step.policy.rules
        if not rules:
            return ()
        subject, alarms = Subject(step.body), []
        facts = self._facts(run) if any(rule.reads_run for rule in rules) else None
        for rule in rules:
            try:
                if _matches(rule, step, subject, facts):
                    alarms.append(self._alarm(rule, step))
            except UnjudgedError as error:
                sentence = f"The rule {rule.name} could not judge turn {step.number}: {error}."
                alarms.append(Alarm(sentence, name="unjudged_rule", sign=True))
        return alarms

    def _facts(self, run: "RunState") -> dict[str, Any]:
        facts = {
            "id": run.run_id,
            "system": run.system,
            "turns": run.turns,
            "tool_calls": run.tool_calls,
            "tokens": run.tokens,
            "cost_usd": run.budget.cost_usd,
            "tags": run.tags,
            "calls": {name: calls for name, (calls, _) in run.usage.tools.items()},
            "agents": list(run.seats),
        }
        return {name: value for name, value in facts.items() if value is not None}

    def _alarm(self, rule: Rule, step: Step) -> Alarm:
        agent, tool = step.turn.agent, step.turn.tool.name if step.turn.tool else None
        calling = f", calling {tool}," if tool else ""
        sentence = f"{agent}{calling} matched the rule {rule.name} on turn {step.number}."
        alarm = Alarm(rule.message or sentence, name=rule.name, severity=rule.severity, tool=tool)
        if rule.reads_run and (rule.name in self.first_matches or len(self.first_matches) < MAX_RULES):
            alarm.first_turn = self.first_matches.setdefault(rule.name, step.number)
        return alarm


def _matches(rule: Rule, step: Step, subject: Subject, facts: dict[str, Any] | None) -> bool:
    if not rule.reads_text or (step.turn.reading is None and step.turn.content is None):
        return subject.matches(rule, facts) is True
    if (ahead := (step.reading.rules or {}).get(rule.key)) is not None:
        return ahead
    if step.policy.privacy.keep_text and subject.matches(rule, facts):
        return True
    # Names and numbers alone may decide it, unless it asks whether some text is there.
    if "has(" not in rule.when and (verdict := subject.matches(rule, facts, with_text=False)) is not None:
        return verdict
    raise UnjudgedError("some of its text was hidden or cut before the log")
