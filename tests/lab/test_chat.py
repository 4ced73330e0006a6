import contextlib
import threading

import pytest

from driftline.errors import DriftlineError
from driftline.processor.chat import ChatClient, ChatError, key_from
from tests.lab.chat_server import HANG_UP, ChatServer, Raw, in_turn

HELLO = [{"role": "user", "content": "hello"}]


async def ask(url, key=None, **options):
    async with ChatClient(url, key, **options) as chat:
        return await chat.complete("m", HELLO, 9)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
async def test_it_asks_at_temperature_zero(ending):
    with ChatServer(in_turn("hi")) as server:
        answer = await ask(server.url + ending, "k")
    assert (answer.text, answer.tokens, answer.cut_off) == ("hi", 7, False)
    assert server.requests == [{"model": "m", "messages": HELLO, "temperature": 0, "max_tokens": 9}]
    assert server.authorizations == ["Bearer k"]


async def test_passing_failures_are_retried():
    failures = [
        Raw(429),
        Raw(503),
        Raw(200, b'{"error": "busy"}'),
        Raw(200, b'{"choices": []}'),
        Raw(200, b"<p>"),
    ]
    notes = []
    with ChatServer(in_turn(HANG_UP, *failures, "at last")) as server:
        assert (await ask(server.url, retries=6, on_retry=notes.append)).text == "at last"
    assert len(notes) == 6
    assert notes[1].endswith("answered 429; trying again in 0.0 s")


async def test_retries_run_out():
    with ChatServer(lambda _: Raw(500)) as server, pytest.raises(ChatError, match="tried 3 times"):
        await ask(server.url, retries=2)
    assert len(server.requests) == 3


async def test_a_refusal_is_not_retried_and_does_not_show_the_key():
    with ChatServer(lambda _: Raw(401, b"bad key sk-secret")) as server, pytest.raises(ChatError) as caught:
        await ask(server.url, "sk-secret", retries=5)
    assert str(caught.value).endswith("answered 401: bad key [key]")
    assert len(server.requests) == 1


async def test_a_silent_server_times_out():
    over = threading.Event()
    with ChatServer(lambda _: over.wait() and HANG_UP) as server:
        with pytest.raises(ChatError, match="did not answer"):
            await ask(server.url, timeout_s=0.1)
        over.set()


async def test_an_endless_answer_is_refused():
    with ChatServer(lambda _: "x" * 3_000_000) as server, pytest.raises(ChatError, match="more than"):
        await ask(server.url)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}, "ab"),
        ({"content": None, "refusal": "no"}, "no"),
        ({"content": None, "tool_calls": None}, ""),
        ({"content": "half \ud83d"}, "half \ufffd"),
    ],
)
async def test_the_shapes_that_servers_answer_in(message, text):
    with ChatServer(in_turn({"message": message})) as server:
        assert (await ask(server.url)).text == text


def test_a_key_comes_from_its_variable(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "abc\n")
    assert key_from("SOME_KEY") == "abc"
    monkeypatch.delenv("SOME_KEY")
    with pytest.raises(DriftlineError, match="SOME_KEY"):
        key_from("SOME_KEY")


async def test_a_reasoning_model_is_asked_as_it_wants_and_that_is_remembered():
    def reasoner(request):
        if "max_tokens" in request:
            return Raw(400, b"'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in request:
            return Raw(400, b"Unsupported value: 'temperature' does not support 0 with this model.")
        if request["max_completion_tokens"] < 1000:
            return {"message": {"content": ""}, "finish_reason": "length"}
        return "<think>Is it 0.9?</think>\n0.2"

    with ChatServer(reasoner) as server:
        assert [(await ask(server.url)).text for _ in range(2)] == ["0.2", "0.2"]
    assert len(server.requests) == 5


@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (Raw(400, b"temperature, max_completion_tokens"), 3),
        (Raw(400, b"no such model"), 1),
        ({"message": {"content": "<think>Hmm"}, "finish_reason": "length"}, 2),
        ({"message": {"content": "A long ans"}, "finish_reason": "length"}, 1),
    ],
)
async def test_a_model_that_cannot_be_suited_is_not_asked_for_ever(reply, requests):
    with ChatServer(lambda _: reply) as server, contextlib.suppress(ChatError):
        assert (await ask(server.url)).cut_off
    assert len(server.requests) == requests
