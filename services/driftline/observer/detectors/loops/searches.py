"""Calls that differ and still get nowhere: a search that is only reworded, and reading past the end."""

import msgspec

from driftline.events.activity import Activity
from driftline.events.policy.loops import LoopSettings
from driftline.events.request import Request
from driftline.observer.detectors.loops.cycles import Stuck

MAX_WORDS = 64


class Search(msgspec.Struct, omit_defaults=True, gc=False):
    """One agent's latest searches, or pages, that brought nothing new."""

    since: int
    count: int = 1
    source: int | None = None
    paged: int | None = None
    """Set if the pages are empty, or follow one that had something else to say."""
    latest: tuple[int, ...] = ()
    words: list[int] = msgspec.field(default_factory=list)
    rewordings: int = 0
    first: int | None = None

    def ends(self, request: Request) -> bool:
        return request.source == self.source and request.paged != self.first

    def add(self, request: Request) -> None:
        self.count += 1
        self.rewordings += self._is_reworded(request)
        self.latest = request.search
        self.words = list(dict.fromkeys((*request.search, *self.words)))[:MAX_WORDS]

    def _is_reworded(self, request: Request) -> bool:
        """A batch fills one template with a new value each time, so its length stays and no word returns."""
        words = set(request.search)
        if words == set(self.latest):
            return request.search != self.latest
        known = words.intersection(self.words)
        resized = len(request.search) != len(self.latest)
        returning = not request.command and not known.issubset(self.latest)
        return (resized and 5 * len(known) >= 3 * len(words)) or (
            returning and 2 * len(known) >= len(words) > 2
        )

    def verdict(self, tool: str, number: int, settings: LoopSettings) -> Stuck | None:
        if self.count < settings.fruitless_searches:
            return None
        turns = f"over turns {self.since} to {number}"
        if self.paged is not None:
            return Stuck(self.since, f"moved on {self.count} times with {tool} and got nothing new {turns}")
        if 2 * (self.rewordings + 1) < self.count:
            return None
        return Stuck(
            self.since, f"reworded one search {self.count} times with {tool} and found nothing new {turns}"
        )


def follow(
    search: Search | None, request: Request, activity: Activity, news: bool, number: int
) -> Search | None:
    """The search that this call carries on or begins. `news` says that its result is new to the run."""
    if search is not None and request.paged is not None and request.paged == search.paged:
        search.count += 1
        return search
    if search is not None and request.search and (activity.nothing or not (news or activity.confirms)):
        search.paged = None
        search.add(request)
        return search
    if request.search or request.source is not None:
        ran_out = activity.nothing or (search is not None and search.ends(request))
        paged = request.paged if ran_out else None
        return Search(
            number, 1, request.source, paged, request.search, list(request.search), first=request.paged
        )
    return None if news or activity.confirms else search
