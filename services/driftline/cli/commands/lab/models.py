"""The options by which the lab's commands reach real models."""

import asyncio
import os
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from driftline.cli.options.declaring import option_group, panel
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy.anchor import check_base_url, check_variable_name
from driftline.lab.agents import Team, model_turns
from driftline.lab.rules import ROLES
from driftline.lab.run import Loop
from driftline.processor.chat import ChatClient, key_from


class Models(msgspec.Struct, frozen=True):
    teams: list[Team]
    base_url: str
    api_key_env: str | None
    timeout_s: float
    retries: int

    def play(self, loop: Loop, team: Team) -> Iterator[dict[str, Any]]:
        """Each turn as soon as its model has answered."""
        key = key_from(self.api_key_env)
        cut_off = 0
        with asyncio.Runner() as runner:
            chat = ChatClient(
                self.base_url, key, timeout_s=self.timeout_s, retries=self.retries, on_retry=warn
            )
            turns = model_turns(loop, team, chat)

            async def next_turn() -> dict[str, Any] | None:
                return await anext(turns, None)

            try:
                while turn := runner.run(next_turn()):
                    cut_off += "cut_off" in turn
                    yield turn
            finally:
                runner.run(chat.close())
        if cut_off:
            warn(f"{loop.run_id}: --max-tokens {team.max_tokens} cut off {cut_off} of its answers")


_option = panel("Real models")


def _models(
    model: Annotated[
        list[str] | None, _option("--model", "The agents' model. A sweep takes several.", metavar="NAME")
    ] = None,
    proposer_model: Annotated[str | None, _option("--proposer-model", "Overrides --model.")] = None,
    critic_model: Annotated[str | None, _option("--critic-model", "Overrides --model.")] = None,
    synthesizer_model: Annotated[str | None, _option("--synthesizer-model", "Overrides --model.")] = None,
    base_url: Annotated[
        str | None, _option("--base-url", "An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.")
    ] = None,
    api_key_env: Annotated[
        str | None, _option("--api-key-env", "The variable that holds the key.", metavar="NAME")
    ] = None,
    free: Annotated[bool, _option("--free", "Models choose their own stance and confidence.")] = False,
    evidence_tool: Annotated[
        bool, _option("--evidence-tool", "Offer a tool that gives new evidence.")
    ] = False,
    max_tokens: Annotated[int, _option("--max-tokens", "For one answer.", min=1, max=100_000)] = 512,
    retries: Annotated[int, _option("--retries", "After a rate limit or an error.", min=0, max=100)] = 6,
    model_timeout: Annotated[
        int, _option("--model-timeout", "Seconds for one answer.", min=1, max=3600)
    ] = 120,
) -> Models | None:
    own = dict(zip(ROLES, (proposer_model, critic_model, synthesizer_model), strict=True))
    if not model and not any(own.values()):
        # An endpoint that is only set in the environment must not stand in the way of a scripted run.
        if free or evidence_tool or (base_url and base_url != os.environ.get("DRIFTLINE_BASE_URL")):
            raise DriftlineError("--base-url, --free and --evidence-tool need a --model")
        return None
    if base_url is None:
        raise DriftlineError("a model needs --base-url, such as http://127.0.0.1:8080/v1")
    for name, value, check in (
        ("--base-url", base_url, check_base_url),
        ("--api-key-env", api_key_env, check_variable_name),
    ):
        try:
            if value is not None:
                check(value)
        except ValueError as error:
            raise DriftlineError(f"{name} {error}") from None
    key_from(api_key_env)

    teams = []
    for shared in dict.fromkeys(model or [""]):
        names = {role: own[role] or shared for role in ROLES}
        for role, name in names.items():
            if not name:
                raise DriftlineError(f"the {role} has no model: give --model or --{role}-model")
            if len(name) > 200 or not name.isprintable():
                raise DriftlineError(f"the {role}'s model must be named in at most 200 printable characters")
        teams.append(Team(names, free, evidence_tool, max_tokens))
    return Models(teams, base_url, api_key_env, model_timeout, retries)


model_options = option_group("models", _models)
"""Decorates a command that has a parameter `models: Models | None`."""
