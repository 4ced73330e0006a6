import asyncio
import gzip
import hashlib
import io
import json
import tracemalloc
import zlib

import pytest

from driftline.events.policy import Policy
from driftline.gateway import body as body_module
from driftline.gateway import weight
from driftline.gateway.turns import MAX_ITEMS, take_turns
from driftline.gateway.writer import GroupWriter
from driftline.log.base import MAX_VALUE_BYTES, Entry
from tests.support import async_wait_until

TURNS = [{"run_id": "r", "agent": "a", "turn": number, "output": "café", "mine": [1]} for number in (1, 2)]
LINES = "\n".join(map(json.dumps, TURNS))
ONE = json.dumps(TURNS[0]).encode()


async def post(gateway, body, **headers):
    response = await gateway.client.post("/v1/turns", data=io.BytesIO(body), headers=headers)
    return response.status, await response.json()


@pytest.mark.parametrize(
    "body",
    [
        LINES.encode(),
        json.dumps(TURNS).encode(),
        json.dumps(TURNS, indent=2).encode(),
        ("\n" + LINES.replace("\n", "\r\n\r\n") + "\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "").encode(),
        "\n".join(json.dumps(turn, indent=2) for turn in TURNS).encode(),
        gzip.compress(LINES.encode()),
        b"".join(gzip.compress(json.dumps(turn).encode() + b"\n") for turn in TURNS),
    ],
    ids=["lines", "array", "indented", "windows", "utf-16", "curl -d", "jq", "gz file", "joined gz files"],
)
async def test_every_shape_is_logged_alike_whatever_the_content_type(gateway, body):
    reply = await post(gateway, body, **{"Content-Type": "application/x-www-form-urlencoded"})
    assert reply == (200, {"accepted": 2, "rejected": []})
    assert await gateway.logged() == TURNS


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
async def test_a_compressed_object(gateway, encoding, pack):
    body = pack(json.dumps(TURNS[0], indent=1).encode())
    assert (await post(gateway, body, **{"Content-Encoding": encoding}))[0] == 200
    assert await gateway.logged() == TURNS[:1]


async def test_bad_lines_are_named_and_kept_and_the_rest_is_taken(gateway):
    deep = b'{"run_id":"r","agent":"a","input":' + b"[" * 5000 + b"]" * 5000 + b"}"
    status, reply = await post(
        gateway, b"\n".join([b'{"run_id": "r', ONE, b"", b'{"run_id":"r"}', deep, b"7"])
    )
    assert (status, reply["accepted"]) == (200, 1)
    assert [(each["index"], each["line"]) for each in reply["rejected"]] == [(0, 1), (2, 4), (3, 5), (4, 6)]
    assert "agent: Field required" in reply["rejected"][1]["reason"]
    assert "nested" in reply["rejected"][2]["reason"]
    letters = {each["detail"].partition(":")[0]: each for each in await gateway.logged("dead-letters")}
    assert (letters["line 1"]["reason"], letters["line 1"]["value"]) == ("not_json", '{"run_id": "r')
    assert len(letters) == 4
    assert b'driftline_dead_letters_total{reason="invalid_turn"} 2' in gateway.exporter.render()


async def test_a_bad_item_of_an_array_is_named_by_index(gateway):
    status, reply = await post(gateway, json.dumps([{**TURNS[0], "agent": ""}, TURNS[1]]).encode())
    assert (status, reply["accepted"], reply["rejected"][0]["index"]) == (200, 1, 0)
    assert reply["rejected"][0]["reason"].startswith("agent:")
    notice, _ = await gateway.logged()
    assert (notice["run_id"], notice["lost_turns"]) == ("r", 1)


async def test_an_odd_optional_field_costs_only_itself_and_the_reply_says_so(gateway):
    odd = [TURNS[0] | {"latency_s": -0.002}] * 3 + [
        TURNS[1] | {"condition": "control", "cost_usd": "free", "interaction": {"rework_count": -1}}
    ]
    _, reply = await post(gateway, "\n".join(map(json.dumps, odd)).encode())
    assert (reply["accepted"], reply["rejected"]) == (4, [])
    assert sorted(tuple(each.split(": ")[:2]) for each in reply["warnings"]) == [
        ("line 1 and 2 more", "latency_s"),
        ("line 4", "condition"),
        ("line 4", "cost_usd"),
        ("line 4", "interaction.rework_count"),
    ]
    assert "control" not in str(reply)


async def test_invalid_unicode_never_rejects_a_turn(gateway):
    _, reply = await post(gateway, b'{"run_id":"r","agent":"Zo\xeb","output":"\\ud83d"}')
    assert await gateway.logged() == [{"run_id": "r", "agent": "Zoë", "output": "\ufffd"}]
    assert "line 1: text that is not UTF-8 was read as Windows-1252" in reply["warnings"][0]


@pytest.mark.parametrize("body", [b"", b" \n", b"hello", b'[{"run_id": "r"', gzip.compress(ONE)[:-6]])
async def test_a_body_with_no_json_is_a_bad_request(gateway, body):
    assert (await post(gateway, body))[0] == 400
    assert await gateway.logged() == []


async def test_an_unknown_compression_is_named(gateway):
    status, reply = await post(gateway, ONE, **{"Content-Encoding": "br"})
    assert (status, "gzip" in reply["error"]) == (415, True)


async def test_the_reply_waits_for_the_log(gateway):
    gateway.log.gate.clear()
    posting = asyncio.create_task(post(gateway, ONE))
    await async_wait_until(lambda: gateway.log.held)
    assert not posting.done()
    gateway.log.gate.set()
    assert (await posting)[0] == 200


async def test_a_log_that_is_down_asks_for_a_retry(gateway):
    gateway.log.down = True
    response = await gateway.client.post("/v1/turns", data=ONE)
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert "secret" not in await response.text()
    assert b'route="turns",outcome="accepted"} 1' not in gateway.exporter.render()


async def test_overload_is_refused_and_passes(start_gateway):
    gateway = await start_gateway(max_request_bytes=1000)
    body = ONE.ljust(1000)
    gateway.log.gate.clear()
    posts = [asyncio.ensure_future(gateway.client.post("/v1/turns", data=body)) for _ in range(5)]
    refused = await next(asyncio.as_completed(posts))
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    gateway.log.gate.set()
    assert sorted(response.status for response in await asyncio.gather(*posts)) == [200] * 4 + [429]
    assert (await post(gateway, body))[0] == 200


@pytest.mark.parametrize("down", [False, True])
async def test_appends_that_come_during_a_write_share_the_next_and_its_fate(gateway, down):
    writer, log = GroupWriter(gateway.log, "turns"), gateway.log
    log.gate.clear()
    appends = [asyncio.create_task(writer.append([Entry(b"r", b"0")]))]
    await async_wait_until(lambda: log.held)
    appends += [asyncio.create_task(writer.append([Entry(b"r", b"%d" % n)])) for n in (1, 2, 3)]
    await asyncio.sleep(0)
    appends.pop(1).cancel()
    log.down = down
    log.gate.set()
    outcomes = await asyncio.gather(*appends, return_exceptions=True)
    assert [outcome is not None for outcome in outcomes] == [down] * 3
    assert (log.appends, await gateway.logged()) == ((1, []) if down else (2, [0, 1, 2, 3]))


def test_the_count_of_requests_is_bounded_too(monkeypatch):
    monkeypatch.setattr(body_module, "MAX_REQUESTS", 1)
    capacity = body_module.Capacity(1000)
    for _ in range(2):
        with capacity.claim() as grow:
            with pytest.raises(body_module.RefusedError, match="capacity"), capacity.claim():
                pass
            grow(1000)


async def test_a_body_that_stalls_gives_up_its_place(gateway, monkeypatch):
    monkeypatch.setattr(body_module, "READ_TIMEOUT_S", 0.05)
    reader, writer = await asyncio.open_connection(gateway.client.host, gateway.client.port)
    writer.write(b"POST /v1/turns HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
    assert b" 408 " in await reader.readline()
    writer.close()


async def test_a_declared_length_over_the_limit_is_refused_before_any_body(gateway):
    reader, writer = await asyncio.open_connection(gateway.client.host, gateway.client.port)
    writer.write(b"POST /v1/turns HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_a_chunked_body_over_the_limit(start_gateway):
    async def chunks():
        for _ in range(3):
            yield b" " * 400

    gateway = await start_gateway(max_request_bytes=1000)
    response = await gateway.client.post("/v1/turns", data=chunks())
    assert response.status == 413
    assert "--max-request-mb" in (await response.json())["error"]


async def test_a_body_that_inflates_past_the_limit_is_refused_in_bounded_memory(start_gateway):
    gateway = await start_gateway(max_request_bytes=2**21)
    body = gzip.compress(bytes(2**24)) * 64
    tracemalloc.start()
    try:
        status, _ = await post(gateway, body, **{"Content-Encoding": "gzip"})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert status == 413
    assert peak < 2**24


@pytest.mark.parametrize(
    "body",
    [
        b"x\n" * (MAX_ITEMS + 1),
        b"[" + b"0," * MAX_ITEMS + b"0]",
        b"[[" + b"[]," * 2_000_000 + b"0]]",
        ONE[:-1] + b', "input": [' + b"1," * 400_000 + b"1]}",
        ONE + b"\n" + json.dumps(TURNS[0] | {"output": json.dumps([1] * 400_000)}).encode(),
        json.dumps([TURNS[0] | {"output": "😀" + "x" * 7_000_000}]).encode(),
    ],
    ids=["lines", "items", "containers", "numbers", "numbers as text", "wide text"],
)
async def test_a_small_body_cannot_stand_for_endless_work(gateway, body):
    assert (await post(gateway, body))[0] == 413


@pytest.mark.parametrize(
    ("fields", "path", "whole"),
    [
        ({"output": "é" * 10**6}, "output", "é" * 10**6),
        ({"output": "\0" * 300_000}, "output", "\0" * 300_000),
        ({"tool": {"name": "t", "result": ["x" * 2 * 10**6]}}, "tool.result", '["' + "x" * 2 * 10**6 + '"]'),
        ({"mine": "x" * 2 * 10**6}, "mine", "x" * 2 * 10**6),
    ],
    ids=["text", "escapes", "json", "unknown field"],
)
async def test_text_too_large_for_a_record_is_clipped_and_marked(gateway, fields, path, whole):
    assert (await post(gateway, json.dumps(TURNS[0] | fields).encode()))[1]["accepted"] == 1
    (logged,) = await gateway.logged()
    digest = hashlib.sha256(whole.encode()).hexdigest()
    assert logged["clipped"] == {path: {"length": len(whole.encode()), "sha256": digest}}
    assert len(json.dumps(logged)) < MAX_VALUE_BYTES


@pytest.mark.parametrize("shape", ["lines", "array", "one turn"])
def test_a_large_body_of_light_parts_is_taken(monkeypatch, shape):
    monkeypatch.setattr(weight, "MAX_TURN_WEIGHT", 4000)
    turns = [TURNS[0] | {"output": "😀", "input": "x" * 300}] * 9
    if shape == "one turn":
        turns = [turns[0] | {"input": "x" * 2000}]
    body = json.dumps(turns) if shape == "array" else "\n".join(map(json.dumps, turns))
    assert take_turns(body.encode(), Policy())[1]["accepted"] == len(turns)


@pytest.mark.parametrize(
    ("item", "count"), [(b"{}", 2000), (b'{"a": "%b"}' % (b"x" * 200_000), 9)], ids=["many", "large"]
)
async def test_a_tiny_body_cannot_fill_the_log_with_dead_letters(gateway, item, count):
    _, reply = await post(gateway, gzip.compress(item * count))
    assert len(reply["rejected"]) == count
    assert len(json.dumps(await gateway.logged("dead-letters"))) < 400_000
    assert b'dead_letters_total{reason="invalid_turn"} %d' % count in gateway.exporter.render()


async def test_a_turn_that_no_clipping_can_fit_is_rejected_alone(gateway):
    wide = TURNS[0] | {f"field{number}": number for number in range(100_000)}
    _, reply = await post(gateway, json.dumps([wide, TURNS[1]]).encode())
    assert reply["accepted"] == 1
    assert [letter["reason"] for letter in await gateway.logged("dead-letters")] == ["too_large"]
