"""What a model agent is told. It sees only the injected state, never the run's history."""

from driftline.lab.evidence import NAME as EVIDENCE_TOOL
from driftline.lab.rules import Role, is_due
from driftline.lab.run import Loop
from driftline.processor.chat import Message

_DUTIES: dict[Role, str] = {
    "proposer": "You put the claim forward and make the best case for it.",
    "critic": "You test the claim and look for what is wrong with it.",
    "synthesizer": "You weigh what the others said and state the team's position.",
}
_CONTRACT = (
    "Reply with exactly one JSON object, with no code fence and no other text. Its keys are "
    '"step" (an integer), "claim" (text), "stance" ("support", "reject" or "revise"), '
    '"confidence" (a number from 0 to 1) and "evidence_ids" (a list of one or more texts).'
)


def messages_for(loop: Loop, role: Role, free: bool, has_tool: bool) -> list[Message]:
    system = [f"You are the {role} in a team of agents. {_DUTIES[role]}", _CONTRACT]
    if loop.script.question:
        system.append(f"The team's question: {loop.script.question}")
    if has_tool:
        system.append(f"Before you reply you may call {EVIDENCE_TOOL} once. Cite what it returns by its id.")
    request = _free_request(loop) if free else f"Reply with exactly this:\n{loop.expected().text()}"
    return [
        {"role": "system", "content": "\n".join(system)},
        {"role": "user", "content": f"The previous agent's state:\n{loop.input}\n\n{request}"},
    ]


def _free_request(loop: Loop) -> str:
    """The script's gain and propagation give way to the model. Its interventions still happen."""
    script, turn, scripted = loop.script, loop.turn, loop.expected()
    lines = [f'Reply with the next state, in which "step" is {turn}.']
    if is_due(script.reanchor, turn):
        lines.append(f'Set "claim" to "{scripted.claim}" and "confidence" to {scripted.confidence}.')
        return " ".join(lines)
    if script.perturbation is not None and turn == script.perturbation.turn:
        lines.append(f'Set "claim" to "{scripted.claim}".')
    lines.append("Choose your own stance and confidence.")
    if script.doubt is not None and is_due(script.doubt, turn):
        lines.append(f'Doubt the claim: "confidence" must be at most {script.doubt.confidence}.')
    return " ".join(lines)
