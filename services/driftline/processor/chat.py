"""A client for any OpenAI-compatible chat endpoint, shared by the model judges and the lab."""

import asyncio
import os
import re
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, cast
from urllib.parse import urlsplit

import httpx
import msgspec
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from driftline.errors import DriftlineError
from driftline.events.parsing import InvalidTurnError, load_json
from driftline.network import is_loopback, retry_after_s

Message = dict[str, Any]

_MAX_RESPONSE_BYTES = 2_000_000
_LONGEST_WAIT_S = 60.0
_BACKOFF = wait_exponential(0.5, _LONGEST_WAIT_S) + wait_random(0, 0.25)
_TRANSIENT_STATUSES = (408, 409, 425, 429)
# Added to the limit for a model that has spent it on reasoning.
_REASONING_TOKENS = 8192
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


class ChatError(DriftlineError):
    """Its message never holds the key."""


class _TransientError(ChatError):
    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class _BadRequestError(ChatError):
    def __init__(self, message: str, body: bytes) -> None:
        super().__init__(message)
        self.body = body


class FunctionCall(msgspec.Struct):
    name: str
    arguments: Any = None


class ToolRequest(msgspec.Struct):
    function: FunctionCall
    id: str = "call"
    type: str = "function"
    extra_content: Any = msgspec.UNSET
    """Gemini's signature of its thoughts, which must go back with the call."""


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[ToolRequest] | None = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: dict[str, Any] | None = None


class Answer(msgspec.Struct):
    text: str
    tool_requests: list[ToolRequest]
    cut_off: bool
    """It reached the limit on tokens."""
    tokens: int | None
    latency_s: float
    """Of the attempt that succeeded."""
    reasoning: Message
    """What some servers want back in the model's message, when a tool has answered it."""
    reasoned: bool


@dataclass
class _Habits:
    """What a model has shown of itself. No name or address tells a reasoning model from another."""

    limit_key: str
    takes_temperature: bool = True
    reasoning_tokens: int = 0


@cache
def _habits_of(url: str, model: str) -> _Habits:
    # OpenAI's newer models refuse `max_tokens`, and many other servers know nothing else.
    return _Habits("max_completion_tokens" if url.startswith("https://api.openai.com/") else "max_tokens")


def key_from(variable: str | None) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise DriftlineError(f"the environment variable {variable}, which should hold an API key, is not set")
    if not (key.isascii() and key.isprintable()):
        raise DriftlineError(f"the API key in {variable} has characters that a header cannot carry")
    return key


@cache
def tls_context() -> ssl.SSLContext:
    """Loading certificates is slow enough to stall an event loop, so it is done once."""
    return httpx.create_ssl_context()


class ChatClient:
    """Asks at temperature 0 if the model allows. After a passing failure it tries `retries` more times."""

    def __init__(
        self,
        base_url: str,
        api_key: str | None = None,
        *,
        timeout_s: float = 120,
        retries: int = 0,
        on_retry: Callable[[str], None] | None = None,
    ) -> None:
        self._url = base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._key = api_key
        self._timeout_s = timeout_s
        self._retries = retries
        self._on_retry = on_retry
        try:
            self._http = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
                verify=tls_context(),
                timeout=None,
                # A proxy from the environment could not reach this machine's own server.
                trust_env=not is_loopback(urlsplit(base_url).hostname or ""),
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            raise ChatError(
                "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names a proxy that cannot be used"
            ) from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def complete(
        self, model: str, messages: Sequence[Message], max_tokens: int, tools: Sequence[Message] = ()
    ) -> Answer:
        """A request that the model's habits spoil is changed and sent again, once for each habit."""
        habits = _habits_of(self._url, model)
        while True:
            limit = max_tokens + habits.reasoning_tokens
            request = {"model": model, "messages": messages, habits.limit_key: limit}
            request |= {"temperature": 0} if habits.takes_temperature else {}
            try:
                answer = await self._send(
                    msgspec.json.encode({**request, "tools": tools} if tools else request)
                )
            except _BadRequestError as error:
                if "max_tokens" in request and b"max_completion_tokens" in error.body:
                    habits.limit_key = "max_completion_tokens"
                elif "temperature" in request and b"temperature" in error.body:
                    habits.takes_temperature = False
                else:
                    raise
                continue
            if not (answer.cut_off and answer.reasoned and limit == max_tokens):
                return answer
            habits.reasoning_tokens = _REASONING_TOKENS

    async def _send(self, body: bytes) -> Answer:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(self._retries + 1),
            wait=_wait_s,
            before_sleep=self._announce_retry,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, body)
        except _TransientError as error:
            tries = f" (tried {self._retries + 1} times)" if self._retries else ""
            raise ChatError(f"{error}{tries}") from None

    def _announce_retry(self, state: RetryCallState) -> None:
        if self._on_retry is not None:
            self._on_retry(f"{_failure(state)}; trying again in {state.upcoming_sleep:.1f} s")

    async def _attempt(self, body: bytes) -> Answer:
        started, content = time.monotonic(), bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout_s),
                self._http.stream(
                    "POST", self._url, content=body, headers={"Content-Type": "application/json"}
                ) as response,
            ):
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > _MAX_RESPONSE_BYTES:
                        raise ChatError(f"{self._url} sent more than {_MAX_RESPONSE_BYTES:,} bytes")
        except TimeoutError:
            raise _TransientError(f"{self._url} did not answer in {self._timeout_s:g} s") from None
        except httpx.InvalidURL as error:
            raise ChatError(f"{self._url}: {error}") from None
        except httpx.HTTPError as error:
            raise _TransientError(f"{self._url}: {self._quote(str(error) or type(error).__name__)}") from None

        status = response.status_code
        if status == 200 and (answer := _read_answer(bytes(content), time.monotonic() - started)):
            return answer
        problem = "with no completion" if status == 200 else status
        detail = self._quote(content.decode("utf-8", "replace"))
        message = f"{self._url} answered {problem}" + (f": {detail}" if detail else "")
        # Some gateways report an overloaded model in the body of a 200.
        if status == 200 or status >= 500 or status in _TRANSIENT_STATUSES:
            raise _TransientError(
                message, retry_after_s(response.headers.get("Retry-After"), _LONGEST_WAIT_S)
            )
        raise _BadRequestError(message, bytes(content)) if status in (400, 422) else ChatError(message)

    def _quote(self, text: str) -> str:
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:300]


def _failure(state: RetryCallState) -> _TransientError:
    assert state.outcome is not None
    return cast(_TransientError, state.outcome.exception())


def _wait_s(state: RetryCallState) -> float:
    asked = _failure(state).retry_after_s
    return _BACKOFF(state) if asked is None else asked


def _read_answer(body: bytes, latency_s: float) -> Answer | None:
    try:
        completion = msgspec.convert(load_json(body), _Completion)
    except (InvalidTurnError, msgspec.ValidationError):
        return None
    if not completion.choices or completion.choices[0].finish_reason == "error":
        return None
    choice = completion.choices[0]
    message, usage = choice.message, completion.usage or {}
    content = message.content or message.refusal or ""
    said = content if isinstance(content, str) else "".join(part.text for part in content)
    text, thoughts = _THOUGHTS.subn("", said)
    reasoning = {
        key: value for key in ("reasoning_content", "reasoning_details") if (value := getattr(message, key))
    }
    details, tokens = usage.get("completion_tokens_details"), usage.get("total_tokens")
    counted = isinstance(details, dict) and details.get("reasoning_tokens")
    return Answer(
        text=text,
        tool_requests=message.tool_calls or [],
        cut_off=choice.finish_reason == "length",
        tokens=tokens if type(tokens) is int and 0 <= tokens < 10**9 else None,
        latency_s=latency_s,
        reasoning=reasoning,
        reasoned=bool(counted or reasoning or thoughts or not text),
    )
