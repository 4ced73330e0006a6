"""The JSON routes. Those under /v1/explorer serve the page alone, and change with it."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from aiohttp import web

from driftline.audit.replay import location_of
from driftline.audit.suggestion import suggest
from driftline.events.outputs import Summary
from driftline.events.policy import Policy
from driftline.explorer.causes import find_causes
from driftline.explorer.conclusions import with_conclusions
from driftline.explorer.experiments import MAX_AGENTS, MAX_TURNS, Experiment, Lab
from driftline.explorer.fleet import Fleet, FleetQuery
from driftline.explorer.follower import Follower
from driftline.explorer.index import RunIndex
from driftline.explorer.listing import STATES, RunQuery
from driftline.explorer.responses import form, json_route, parameters
from driftline.explorer.timeline import Timeline, Timelines
from driftline.explorer.views import TurnText
from driftline.gateway.refusal import RefusedError
from driftline.log.base import Log
from driftline.observer.detectors.belief.verdict import Comparison, compare_runs

_RECENT_RUNS = 100

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Place(msgspec.Struct):
    id: str
    life: _Number | None = None
    """The first offset of an earlier run of that id."""
    origin: str = ""
    """Which run `cursor` belongs to, since an id can be used again, and a log replaced."""
    cursor: _Number = 0
    turn: _Number = 0
    turns: Annotated[list[_Number], msgspec.Meta(max_length=100)] = []
    finding: str = ""


class _Pair(msgspec.Struct):
    raw: str
    sanitized: str


class _Stop(msgspec.Struct):
    run_id: str


class Api:
    def __init__(self, log: Log, policy: Callable[[], Policy], policy_file: Path | None) -> None:
        self._log = log
        self._policy = policy
        self._policy_file = policy_file
        self._index = RunIndex()
        self._fleet = Fleet(self._index)
        self._timelines = Timelines(log)
        self._lab = Lab(log, policy)
        self._suggesting = asyncio.Lock()
        self.followers = Follower(log, self._index, "runs"), Follower(log, self._index, "acts")

    @property
    def caught_up(self) -> bool:
        return all(follower.caught_up for follower in self.followers)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/runs", json_route(self._list_summaries)),
            web.get(r"/v1/runs/{run_id:[\s\S]+}", json_route(self._summary)),
            web.get("/v1/explorer/runs", json_route(self._list_runs)),
            web.get("/v1/explorer/run", json_route(self._run)),
            web.get("/v1/explorer/turn", json_route(self._turn)),
            web.get("/v1/explorer/previews", json_route(self._previews)),
            web.get("/v1/explorer/known", json_route(self._known)),
            web.get("/v1/explorer/verdict", json_route(self._verdict)),
            web.get("/v1/explorer/suggestion", json_route(self._suggestion)),
            web.get("/v1/explorer/causes", json_route(self._causes)),
            web.get("/v1/explorer/fleet", json_route(self._compare_groups)),
        ]

    def lab_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/explorer/lab", json_route(self._scripts)),
            web.post("/v1/explorer/lab", json_route(self._start_experiment)),
            web.post("/v1/explorer/lab/stop", json_route(self._stop_experiment)),
        ]

    async def close(self) -> None:
        await self._lab.close()
        self._timelines.close()
        await self._index.close()

    async def _find(self, run_id: str, life: int | None = None) -> Summary:
        run = await self._index.get(run_id, life)
        if run is not None:
            return run
        if not self.caught_up:
            raise RefusedError(503, "the explorer is still reading the log")
        raise RefusedError(404, f"there is no run {run_id[:512]!r}")

    async def _list_summaries(self, request: web.Request) -> dict[str, Any]:
        query = parameters(request, RunQuery)
        page = await self._index.page(query)
        alerting = sum(page.standings.pop(state) for state in STATES)
        return {
            "runs": [msgspec.structs.replace(run, log=msgspec.UNSET) for run, _ in page.runs],
            "total": page.total,
            "counts": {"alerting": alerting, **page.standings},
            "limit": query.limit,
            "offset": query.offset,
        }

    async def _summary(self, request: web.Request) -> Summary:
        run = await self._find(unquote(request.rel_url.raw_path.removeprefix("/v1/runs/")))
        run.log = msgspec.UNSET
        return run

    async def _list_runs(self, request: web.Request) -> dict[str, Any]:
        page = await self._index.page(parameters(request, RunQuery))
        return page._asdict() | self._progress() | {"runs": [with_conclusions(*each) for each in page.runs]}

    async def _run(self, request: web.Request) -> dict[str, Any]:
        place = parameters(request, _Place)
        run = await self._find(place.id, place.life)
        location, lives = location_of(run), await self._index.lives(place.id)
        origin = f"{location.first_offset} {location.started_at}"
        namesakes = [
            {"life": None if life is None else str(life), "status": other.status, "turns": other.turns}
            | {"started_at": location_of(other).started_at}
            for other, life in lives
            if location_of(other).first_offset != location.first_offset
        ]
        partner = await self._index.twin(run)
        timeline = self._timelines.open(run)
        await timeline.catch_up(run)
        turns = timeline.since(place.cursor if place.origin == origin else 0)
        return msgspec.structs.asdict(turns) | {
            "summary": with_conclusions(run, place.life),
            "origin": origin,
            "namesakes": namesakes,
            "partner": partner,
            "playing": self._lab.plays(run.run_id),
            "outdated": self._outdated(),
        }

    async def _timeline(self, place: _Place, turns: list[int]) -> Timeline:
        """One that has those turns, if the run does."""
        run = await self._find(place.id, place.life)
        timeline = self._timelines.open(run)
        if not all(map(timeline.has, turns)):
            await timeline.catch_up(run)
            if timeline.busy and not all(map(timeline.has, turns)):
                raise RefusedError(503, "the run is still being read")
        return timeline

    async def _turn(self, request: web.Request) -> msgspec.Raw:
        place = parameters(request, _Place)
        if (text := (await self._timeline(place, [place.turn])).text(place.turn)) is None:
            raise RefusedError(404, f"the run has no turn {place.turn}")
        return text

    async def _previews(self, request: web.Request) -> dict[int, TurnText | None]:
        place = parameters(request, _Place)
        timeline = await self._timeline(place, place.turns)
        if not all(map(timeline.has, place.turns)):
            raise RefusedError(404, "the run lacks some of those turns")
        return {turn: timeline.preview(turn) for turn in place.turns}

    async def _known(self, request: web.Request) -> list[str]:
        return [run_id for run_id in request.query.getall("id", []) if await self._index.get(run_id)]

    async def _verdict(self, request: web.Request) -> Comparison:
        pair = parameters(request, _Pair)
        return compare_runs(await self._index.get(pair.raw), await self._index.get(pair.sanitized))

    async def _suggestion(self, request: web.Request) -> dict[str, Any]:
        place = parameters(request, _Place)
        run = await self._find(place.id, place.life)
        finding = next((each for each in run.findings if each.id == place.finding), None)
        if finding is None:
            raise RefusedError(404, "the run has no such finding")
        recent = await self._index.page(RunQuery(system=run.system, sort="recent", limit=_RECENT_RUNS))
        # Each replays many runs on the event loop that the processor shares.
        async with self._suggesting:
            found = await suggest(self._log, self._policy(), run, finding, [each.run for each in recent.runs])
        return {"suggestion": found, "policy_file": self._policy_file and str(self._policy_file.absolute())}

    async def _causes(self, request: web.Request) -> dict[str, Any]:
        tables = self._index.tables
        return await tables.call(find_causes, tables, parameters(request, RunQuery).system) | self._progress()

    async def _compare_groups(self, request: web.Request) -> dict[str, Any]:
        return await self._fleet.view(parameters(request, FleetQuery)) | self._progress()

    async def _scripts(self, _: web.Request) -> dict[str, Any]:
        shown = {"name", "description", "turns", "agents"}
        scripts = [script.model_dump(include=shown) for script in self._lab.scripts.values()]
        return {"scripts": scripts, "max_agents": MAX_AGENTS, "max_turns": MAX_TURNS}

    async def _start_experiment(self, request: web.Request) -> object:
        return await self._lab.start(await form(request, Experiment))

    async def _stop_experiment(self, request: web.Request) -> None:
        await self._lab.stop((await form(request, _Stop)).run_id)

    def _outdated(self) -> str | None:
        return next((follower.problem for follower in self.followers if follower.problem), None)

    def _progress(self) -> dict[str, Any]:
        return {
            "systems": sorted(self._index.systems),
            "caught_up": self.caught_up,
            "outdated": self._outdated(),
        }
