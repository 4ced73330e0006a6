import asyncio
import gc
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftline import AsyncClient, Client, Decision, DriftlineError, Policy, ResonanceCorridor, RunHalted
from tests.support import wait_until


def numbers(receiver):
    return [turn.get("turn") for turn in receiver.turns]


def test_threads_number_a_run_without_gaps_and_in_order(client, receiver):
    run = client.run("r", task="Find the cause")
    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(lambda index: run.turn("a", output=str(index)), range(3000)))
    assert client.flush()
    assert sorted(given) == numbers(receiver) == list(range(1, 3001))
    assert {turn["turn"]: int(turn["output"]) for turn in receiver.turns} == dict(
        zip(given, range(3000), strict=True)
    )
    assert len(receiver.requests) < 300
    assert (client.stats.sent, client.stats.pending) == (3000, 0)


def test_turns_leave_without_a_flush(client, receiver):
    client.run(task="Find the cause").turn("a")
    assert wait_until(lambda: receiver.turns)[0]["task"] == "Find the cause"


def test_a_run_ends_once_and_only_if_it_needs_to(client, receiver):
    with client.run("empty"), client.run("final") as final, client.run("open") as run:
        final.turn("a", final=True)
        run.turn("a")
        run.end()
    assert client.flush()
    assert (receiver.ended, len(receiver.turns)) == (["open"], 2)


class GraphRecursionError(RecursionError):
    pass


@pytest.mark.parametrize(
    ("error", "endings"),
    [
        (KeyError("Ana"), [{"how": "error", "error": "KeyError"}]),
        (ExceptionGroup("", [OSError()]), [{"how": "error", "error": "OSError"}]),
        (GraphRecursionError(), [{"how": "step_limit", "error": "GraphRecursionError"}]),
        (RunHalted("r", Decision()), []),
        (asyncio.CancelledError(), []),
    ],
)
def test_what_leaves_a_run_or_a_watch_says_how_it_ended(client, receiver, error, endings):
    for run in (client.run(), ResonanceCorridor(client=client).watch()):
        with pytest.raises(type(error)), run:
            run.turn("a")
            raise error
        run.end(step_limit=True)
    assert client.flush()
    assert (len(receiver.ended), receiver.told("ending")) == (2, endings * 2)


def test_outcomes_are_sent_and_one_that_is_no_boolean_is_not(client, receiver, caplog):
    client.run("a").outcome(True)
    ResonanceCorridor(client=client).watch("b").outcome(False)
    client.outcome("c", "false")
    assert client.flush()
    assert [(each["run_id"], each["success"]) for each in receiver.outcomes] == [("a", True), ("b", False)]
    assert "True or False" in caplog.text


def test_a_run_asked_for_again_carries_on(client, receiver):
    assert [
        client.run("r").turn("a"),
        client.run("r").turn("a"),
        client.run("r", first_turn=9).turn("a"),
    ] == [1, 2, 9]
    assert client.run("r").next_turn == 10


def test_tags_of_the_client_the_run_and_a_turn_hold_from_then_on(receiver):
    user = uuid.UUID(int=7)
    with Client(receiver.url, tags={"release": "v1", "environment": "test"}) as client:
        run = client.run(tags={"release": "v2", "user": user, "unset": None})
        run.turn("a")
        run.turn("a", tags={"plan": 3})
        run.turn("a", tags=["mine"])
        client.send({"run_id": "other", "agent": "a", "tags": {"release": "v3"}})
    held = {"release": "v2", "environment": "test", "user": str(user)}
    assert [turn["tags"] for turn in receiver.turns] == [
        held,
        held | {"plan": "3"},
        held | {"plan": "3"},
        {"release": "v3", "environment": "test"},
    ]


def test_settings_come_from_the_environment(receiver, refusing_address, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_URL", f"{receiver.url}/behind/proxy/")
    monkeypatch.setenv("DRIFTLINE_WRITE_TOKEN", "s3cret\n")
    monkeypatch.setenv("http_proxy", f"http://{refusing_address}")
    monkeypatch.setenv("no_proxy", "")
    with Client() as client:
        client.run().turn("a")
    (request,) = receiver.requests
    assert (request["path"], request["headers"]["Authorization"]) == (
        "/behind/proxy/v1/turns",
        "Bearer s3cret",
    )


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": "user:s3cret@localhost:4318"}, "http://HOST:PORT"),
        ({"url": "http://127.0.0.1:99999"}, "http://HOST:PORT"),
        ({"token": "s3cret\r\nX-Other: 1"}, "printable ASCII"),
        ({"url": "http://127.0.0.1:1", "kafka": "127.0.0.1:1"}, "not both"),
        ({"kafka": "localhost"}, "HOST:PORT"),
        ({"policy": Policy()}, "only with kafka"),
        ({"max_buffer_turns": 0}, "positive"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_at_once(settings, complaint):
    with pytest.raises(DriftlineError, match=complaint) as refusal:
        Client(**settings)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_a_failed_batch_is_sent_again(client, receiver, status):
    receiver.script.append((status, {"Retry-After": "soon"}, ""))
    client.run().turn("a")
    assert client.flush()
    assert (numbers(receiver), client.stats.retries) == ([1], 1)


@pytest.mark.parametrize("header", ["300", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_retry_after_holds_even_through_a_flush(client, receiver, header):
    receiver.script.append((503, {"Retry-After": header}, ""))
    client.run().turn("a")
    wait_until(lambda: client.stats.retries)
    # Without the header, a flush has the batch sent again at once.
    assert not client.flush(0.2)
    assert not client.close(0)
    assert (len(receiver.requests), client.stats.dropped) == (1, 1)


def test_a_batch_that_always_fails_does_not_block_the_next(client, receiver):
    receiver.script.extend([(500, {}, "")] * 5)
    run = client.run()
    run.turn("a")
    assert not client.flush(30)
    run.turn("a")
    assert client.flush()
    assert (numbers(receiver), client.stats.rejected, receiver.told("lost_turns")) == ([2], 1, [1])


@pytest.mark.parametrize(
    ("answer", "hint"),
    [
        ((401, {}, '{"error": "no"}'), "DRIFTLINE_WRITE_TOKEN"),
        ((404, {}, ""), "DRIFTLINE_URL"),
        ((200, {}, "<html>"), "DRIFTLINE_URL"),
        ((307, {"Location": "/elsewhere"}, ""), "307"),
    ],
)
def test_a_refusal_is_counted_and_explained_and_not_retried(client, receiver, caplog, answer, hint):
    receiver.script.append(answer)
    client.run().turn("a")
    assert not client.flush()
    assert (client.stats.sent, client.stats.rejected, len(receiver.requests)) == (0, 1, 1)
    assert hint in client.stats.last_error
    assert hint in caplog.text


def test_a_request_that_is_too_large_is_split(client, receiver):
    receiver.max_body = 2000
    run = client.run()
    for size in [500] * 5 + [5000] + [500] * 4:
        run.turn("a", output="x" * size)
    assert not client.flush()
    assert (numbers(receiver), client.stats.rejected) == ([1, 2, 3, 4, 5, 7, 8, 9, 10], 1)
    assert receiver.told("lost_turns") == [1]


@pytest.mark.parametrize("limit", [{"max_buffer_turns": 10}, {"max_buffer_bytes": 12_000}])
def test_a_full_buffer_keeps_the_latest_turns_and_counts_the_rest(receiver, caplog, limit):
    receiver.open.clear()
    with Client(receiver.url, **limit) as client:
        run = client.run()
        run.turn("a")
        wait_until(lambda: receiver.requests)
        for _ in range(99):
            run.turn("a", output="x" * 1000)
        assert (client.stats.pending, client.stats.dropped) == (11, 89)
        receiver.open.set()
        assert not client.flush()
        assert numbers(receiver) == [1, *range(91, 101)]
    assert caplog.text.count("the buffer is full") == 1
    assert receiver.told("lost_turns") == [89]


def test_a_burst_waits_for_a_server_that_is_up(receiver, monkeypatch):
    monkeypatch.setattr("driftline.sdk.outbox._ALIVE_S", 60)
    with Client(receiver.url, max_buffer_turns=50) as client:
        run = client.run()
        run.turn("a")
        assert client.flush()
        for _ in range(999):
            run.turn("a")
        assert client.flush(60)
    assert numbers(receiver) == list(range(1, 1001))


def test_closing_tells_a_slow_server_of_the_backlog_that_it_gives_up(receiver, monkeypatch):
    monkeypatch.setattr("driftline.sdk.outbox._ALIVE_S", 60)
    monkeypatch.setattr("driftline.sdk.outbox._SHARE_FOR_THE_BACKLOG", 0)
    client = Client(receiver.url)
    run = client.run()
    run.turn("a")
    assert client.flush()
    receiver.open.clear()
    for _ in range(3000):
        run.turn("a")
    with ThreadPoolExecutor() as pool:
        closed = pool.submit(client.close, 60)
        wait_until(lambda: client.stats.dropped)
        receiver.open.set()
    assert not closed.result()
    assert receiver.told("lost_turns") == [3001 - len(numbers(receiver))]
    assert numbers(receiver)[-1] == 3001


def test_a_burst_does_not_wait_for_a_server_that_has_gone(receiver, monkeypatch):
    monkeypatch.setattr("driftline.sdk.outbox._ALIVE_S", 3600)
    client = Client(receiver.url, max_buffer_turns=50)
    run = client.run()
    run.turn("a")
    assert client.flush()
    receiver.script.extend([(503, {"Retry-After": "300"}, "")])
    for _ in range(999):
        run.turn("a")
    assert client.stats.dropped >= 899
    client.close(0)


def test_a_turn_larger_than_the_buffer_does_not_empty_it(receiver):
    with Client(receiver.url, max_buffer_bytes=1000) as client:
        run = client.run()
        for size in (1, 2000, 1):
            run.turn("a", output="x" * size)
    assert (numbers(receiver), client.stats.dropped) == ([1, 3], 1)


def test_closing_gives_up_on_a_dead_server_and_counts_the_loss(refusing_address, caplog):
    client = Client(f"http://user:s3cret@{refusing_address}")
    run = client.run()
    run.turn("a")
    assert not client.close(timeout_s=3600)
    run.turn("a")
    assert (client.stats.dropped, client.stats.pending) == (2, 0)
    assert "not confirmed" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_forgotten_client_sends_what_it_has_and_stops_its_thread(receiver):
    client = Client(receiver.url)
    sender = client._outbox._thread
    client.run().turn("a")
    del client
    gc.collect()
    sender.join(30)
    assert (sender.is_alive(), numbers(receiver)) == (False, [1])


async def test_async_flush_leaves_the_loop_free(receiver):
    receiver.open.clear()
    async with AsyncClient(receiver.url) as client:
        client.run().turn("a")
        flush = asyncio.create_task(client.flush(30))
        while not receiver.requests:  # noqa: ASYNC110 - the receiver is a thread
            await asyncio.sleep(0.01)
        assert not flush.done()
        receiver.open.set()
        assert await flush
