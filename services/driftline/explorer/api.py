"""The JSON routes. Those under /v1/explorer serve the page alone, and change with it."""

from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from aiohttp import web

from driftline.audit.replay import location_of
from driftline.events.outputs import Summary
from driftline.events.policy import Policy
from driftline.explorer.experiments import MAX_AGENTS, Experiment, Lab
from driftline.explorer.follower import Follower
from driftline.explorer.index import RunIndex, RunPage
from driftline.explorer.listing import RunQuery
from driftline.explorer.responses import json_route, parameters
from driftline.explorer.timeline import Timelines
from driftline.gateway.refusal import RefusedError
from driftline.log.base import Log
from driftline.observer.detectors.belief.verdict import Comparison, compare_runs

_MAX_FORM_BYTES = 10_000

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Place(msgspec.Struct):
    id: str
    origin: _Number | None = None
    """The first offset of the run that `cursor` belongs to, since an id can be used again."""
    cursor: _Number = 0
    turn: _Number = 0


class _Pair(msgspec.Struct):
    raw: str
    sanitized: str


class Api:
    def __init__(self, log: Log, policy: Policy) -> None:
        self._index = RunIndex()
        self._timelines = Timelines(log)
        self._lab = Lab(log, policy)
        self.follower = Follower(log, self._index)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/runs", json_route(self._list_summaries)),
            web.get(r"/v1/runs/{run_id:[\s\S]+}", json_route(self._summary)),
            web.get("/v1/explorer/runs", json_route(self._list_runs)),
            web.get("/v1/explorer/run", json_route(self._run)),
            web.get("/v1/explorer/turn", json_route(self._turn)),
            web.get("/v1/explorer/known", json_route(self._known)),
            web.get("/v1/explorer/verdict", json_route(self._verdict)),
        ]

    def lab_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/explorer/lab", json_route(self._scripts)),
            web.post("/v1/explorer/lab", json_route(self._start_experiment)),
        ]

    async def close(self) -> None:
        await self._lab.close()
        self._timelines.close()
        await self._index.close()

    async def _find(self, run_id: str) -> Summary:
        run = await self._index.get(run_id)
        if run is not None:
            return run
        if not self.follower.caught_up:
            raise RefusedError(503, "the explorer is still reading the log")
        raise RefusedError(404, f"there is no run {run_id[:512]!r}")

    async def _list_summaries(self, request: web.Request) -> RunPage:
        page = await self._index.page(parameters(request, RunQuery))
        for run in page.runs:
            run.log = msgspec.UNSET
        return page

    async def _summary(self, request: web.Request) -> Summary:
        run = await self._find(unquote(request.rel_url.raw_path.removeprefix("/v1/runs/")))
        run.log = msgspec.UNSET
        return run

    async def _list_runs(self, request: web.Request) -> dict[str, Any]:
        page = await self._index.page(parameters(request, RunQuery))
        return msgspec.structs.asdict(page) | {
            "systems": sorted(self._index.systems),
            "caught_up": self.follower.caught_up,
            "notices": self._notices(),
        }

    async def _run(self, request: web.Request) -> dict[str, Any]:
        place = parameters(request, _Place)
        run = await self._find(place.id)
        partner, origin = await self._index.partner(run), location_of(run).first_offset
        timeline = self._timelines.open(run)
        await timeline.catch_up(run)
        turns = timeline.since(place.cursor if place.origin == origin else 0)
        turns.notices += self._notices()
        return msgspec.structs.asdict(turns) | {
            "summary": run,
            "origin": origin,
            "partner": partner and partner.run_id,
        }

    async def _turn(self, request: web.Request) -> msgspec.Raw:
        place = parameters(request, _Place)
        run = await self._find(place.id)
        timeline = self._timelines.open(run)
        if timeline.text(place.turn) is None:
            await timeline.catch_up(run)
        if (text := timeline.text(place.turn)) is not None:
            return text
        if timeline.busy:
            raise RefusedError(503, "the run is still being read")
        raise RefusedError(404, f"the run has no turn {place.turn}")

    async def _known(self, request: web.Request) -> list[str]:
        return [run_id for run_id in request.query.getall("id", []) if await self._index.get(run_id)]

    async def _verdict(self, request: web.Request) -> Comparison:
        pair = parameters(request, _Pair)
        return compare_runs(await self._index.get(pair.raw), await self._index.get(pair.sanitized))

    async def _scripts(self, _: web.Request) -> dict[str, Any]:
        shown = {"name", "description", "turns", "agents"}
        scripts = [script.model_dump(include=shown) for script in self._lab.scripts.values()]
        return {"scripts": scripts, "max_agents": MAX_AGENTS}

    async def _start_experiment(self, request: web.Request) -> object:
        # Another site's form cannot send this type.
        if request.content_type != "application/json":
            raise RefusedError(415, "send the experiment as application/json")
        if request.content_length is None or request.content_length > _MAX_FORM_BYTES:
            raise RefusedError(413, f"an experiment has a Content-Length of at most {_MAX_FORM_BYTES:,}")
        try:
            experiment = msgspec.json.decode(await request.read(), type=Experiment)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RefusedError(400, f"bad experiment: {error}") from None
        return await self._lab.start(experiment)

    def _notices(self) -> list[str]:
        problem = self.follower.problem
        return [f"This may be out of date: {problem}"] if problem else []
