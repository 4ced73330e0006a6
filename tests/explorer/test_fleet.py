import threading

import pytest

from driftline.explorer import fleet as fleets
from driftline.explorer.fleet import Fleet, FleetQuery
from driftline.gateway.refusal import RefusedError
from tests.explorer.summaries import record, summary
from tests.support import async_wait_until


def release(name, runs, start=0):
    return [record(summary(f"{name}-{n}", start + n, tags={"release": name})) for n in range(runs)]


def sizes(view):
    return {group.group: group.runs for group in view["groups"]}, view["behind"]


async def test_a_slow_comparison_keeps_no_page_waiting(index, monkeypatch):
    for name, value in {"_PATIENCE_S": 0.01, "_BUSY_SHARE": 1e9}.items():
        monkeypatch.setattr(fleets, name, value)
    fleet = Fleet(index)
    await index.add(release("v1", 20))
    assert sizes(await fleet.view(FleetQuery())) == ({"v1": 20}, False)

    compare, may_finish = fleets._compare, threading.Event()
    monkeypatch.setattr(fleets, "_compare", lambda *given: may_finish.wait(60) and compare(*given))
    await index.add(release("v2", 5, start=100))
    assert sizes(await fleet.view(FleetQuery())) == ({"v1": 20}, True)
    may_finish.set()

    async def caught_up():
        return sizes(await fleet.view(FleetQuery())) == ({"v1": 20, "v2": 5}, False)

    await async_wait_until(caught_up)
    assert sizes(await fleet.view(FleetQuery(days=1))) == ({}, False)


async def test_too_many_groups_are_refused_with_the_reason(index, monkeypatch):
    monkeypatch.setattr("driftline.audit.fleet.compare.MAX_GROUPS", 1)
    await index.add(release("v1", 1) + release("v2", 1))
    with pytest.raises(RefusedError, match="release makes 2 groups"):
        await Fleet(index).view(FleetQuery())
