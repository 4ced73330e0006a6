"""POST /v1/feedback, /v1/halts and /v1/outcomes, and GET /v1/gates."""

import asyncio
import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import orjson
from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from driftline.audit.acts import append_acts
from driftline.events.acts import Act, Feedback, FindingState, Halt, Outcome
from driftline.events.policy import Policy
from driftline.events.turn import MAX_ID_CHARS
from driftline.explorer.responses import json_route
from driftline.gateway.body import Capacity, Grow, read_body
from driftline.gateway.privacy import redact_note
from driftline.gateway.refusal import RefusedError
from driftline.log.base import Log
from driftline.server.known_runs import KnownRuns
from driftline.server.run_names import logged_names, possible_names
from driftline.server.standing import StandingActs

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_NOTE_CHARS = 2000
MAX_LISTED = 100


_RunId = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS, coerce_numbers_to_str=True)]


class _FeedbackForm(BaseModel):
    run_id: _RunId
    finding: str = Field(max_length=64)
    state: FindingState
    note: str | None = Field(default=None, max_length=MAX_NOTE_CHARS)


class _HaltForm(BaseModel):
    run_id: _RunId
    reason: str | None = Field(default=None, max_length=MAX_NOTE_CHARS)
    lift: bool = False


class _OutcomeForm(BaseModel):
    run_id: _RunId
    success: bool


_Form = TypeVar("_Form", bound=BaseModel)


def mount_acts(app: web.Application, log: Log, policy: Callable[[], Policy], standing: StandingActs) -> None:
    routes = _Routes(log, policy, standing)
    app.router.add_post("/v1/feedback", json_route(routes.feedback))
    app.router.add_post("/v1/halts", json_route(routes.halt))
    app.router.add_post("/v1/outcomes", json_route(routes.outcomes))
    app.router.add_get(r"/v1/gates/{run_id:[\s\S]+}", json_route(routes.gate))


class _Routes:
    def __init__(self, log: Log, policy: Callable[[], Policy], standing: StandingActs) -> None:
        self._log = log
        self._policy = policy
        self._standing = standing
        self._known = KnownRuns(log)
        self._capacity = Capacity(4 * MAX_BODY_BYTES)

    async def feedback(self, request: web.Request) -> Feedback:
        form = await self._one(request, _FeedbackForm)
        for run_id in possible_names(form.run_id, self._policy()):
            if await self._has_finding(run_id, form.finding):
                act = Feedback(form.finding, form.state, self._redacted(form.note), run_id=run_id)
                await self._enact(act)
                return act
        raise RefusedError(404, f"run {form.run_id!r} has no finding with the id {form.finding!r}")

    async def halt(self, request: web.Request) -> dict[str, Any]:
        form = await self._one(request, _HaltForm)
        [(run_id, known)] = await logged_names([form.run_id], self._policy(), self._known)
        await self._enact(Halt(self._redacted(form.reason), form.lift, run_id=run_id))
        return self._gate_of(run_id) | {"known": known}

    async def gate(self, request: web.Request) -> dict[str, Any]:
        if not self._standing.loaded.is_set():
            raise RefusedError(503, "the server is still reading the log")
        return self._gate_of(unquote(request.rel_url.raw_path.removeprefix("/v1/gates/")))

    async def outcomes(self, request: web.Request) -> dict[str, Any]:
        """The outcome of an unknown run is kept too, since its turns may be on their way."""
        with self._capacity.claim() as grow:
            forms, rejected = await asyncio.to_thread(_outcomes, await _body(request, grow))
            names = await logged_names([form.run_id for form in forms], self._policy(), self._known)
            pairs = list(zip(forms, names, strict=True))
            await append_acts(self._log, [Outcome(form.success, run_id=name) for form, (name, _) in pairs])
        unknown = list(dict.fromkeys(form.run_id for form, (_, known) in pairs if not known))
        return {
            "accepted": len(forms),
            "rejected": rejected,
            "unknown": len(unknown),
            "unknown_run_ids": unknown[:MAX_LISTED],
        }

    def _gate_of(self, run_id: str) -> dict[str, Any]:
        for name in possible_names(run_id, self._policy()):
            if (halt := self._standing.halts.get(name)) is not None:
                return {"gate": "YIELD", "reason": halt.reason or "An operator stopped this run."}
        return {"gate": "CONTINUE", "reason": None}

    async def _one(self, request: web.Request, shape: type[_Form]) -> _Form:
        with self._capacity.claim() as grow:
            text = await _body(request, grow)
        try:
            return shape.model_validate_json(text)
        except ValidationError as error:
            raise RefusedError(400, _explain(error)) from None

    async def _has_finding(self, run_id: str, finding: str) -> bool:
        key = run_id.encode()
        batches = self._log.read("findings", self._log.partition_for(key), key=key)
        return finding in [orjson.loads(each.value or b"")["id"] async for batch in batches for each in batch]

    async def _enact(self, act: Act) -> None:
        await append_acts(self._log, [act])
        await self._standing.catch_up(self._log.partition_for(act.run_id.encode()))

    def _redacted(self, text: str | None) -> str:
        return redact_note(text or "", self._policy())


async def _body(request: web.Request, grow: Grow) -> str:
    try:
        body = await read_body(request, MAX_BODY_BYTES, grow)
        return body.decode(json.detect_encoding(body))
    except UnicodeError:
        raise RefusedError(400, "the body is not UTF-8") from None
    except RefusedError as error:
        if error.status != 413:
            raise
        raise RefusedError(413, f"the body is over {MAX_BODY_BYTES:,} bytes: send it in parts") from None


def _outcomes(text: str) -> tuple[list[_OutcomeForm], list[dict[str, Any]]]:
    """Takes an object, an array or JSON Lines. Returns the outcomes, and the first that were rejected."""
    try:
        whole = orjson.loads(text)
        items = whole if isinstance(whole, list) else [whole]
        validate: Callable[[Any], _OutcomeForm] = _OutcomeForm.model_validate
    except orjson.JSONDecodeError:
        items = [line for line in text.split("\n") if line.strip()] or [text]
        validate = _OutcomeForm.model_validate_json
    forms, rejected = [], list[dict[str, Any]]()
    for index, item in enumerate(items):
        try:
            forms.append(validate(item))
        except ValidationError as error:
            rejected.append({"index": index, "reason": _explain(error)})
            if len(rejected) > MAX_LISTED:
                break
    if rejected and (not forms or len(rejected) > MAX_LISTED):
        first = rejected[0]
        raise RefusedError(
            400, f"nothing was stored; the outcome at index {first['index']}: {first['reason']}"
        )
    return forms, rejected


def _explain(error: ValidationError) -> str:
    return "; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()[:4])
