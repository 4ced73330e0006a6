"""Where `driftline send` delivers: a gateway, or the turns topic itself."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, contextmanager
from typing import Any, Protocol

import httpx

from driftline.audit.in_force import last_policy_change
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.log.base import Entry, Log, LogUnavailableError
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.network import TRY_LATER, is_loopback
from driftline.sdk.http import Endpoint, asked_wait_s
from driftline.sdk.transport import UnavailableError

_TIMEOUT = httpx.Timeout(60, connect=5)


class Destination(Protocol):
    name: str

    def entry(self, arrival: Arrival) -> Entry:
        """Raises InvalidTurnError."""

    def deliver(self, entries: Sequence[Entry]) -> dict[int, str]:
        """Why each rejected entry was, by index. Raises UnavailableError if it is worth trying again."""


class _Gateway:
    def __init__(self, client: httpx.Client, endpoint: Endpoint, policy: Policy | None) -> None:
        self.name = endpoint.name
        self._client = client
        self._url = endpoint.url
        self._policy = policy
        self._answered = False

    def entry(self, arrival: Arrival) -> Entry:
        return Entry(None, arrival.body) if self._policy is None else prepare(arrival, self._policy)

    def deliver(self, entries: Sequence[Entry]) -> dict[int, str]:
        response = self._post(b"".join((entry.value or b"") + b"\n" for entry in entries))
        if response.status_code != 413:
            return self._rejections(response)
        if len(entries) == 1:
            return {0: "the turn is larger than the gateway takes; raise its --max-request-mb"}
        half = len(entries) // 2
        first, second = self.deliver(entries[:half]), self.deliver(entries[half:])
        return first | {half + index: reason for index, reason in second.items()}

    def _post(self, body: bytes) -> httpx.Response:
        try:
            response = self._client.post(self._url, content=body)
        except httpx.RequestError as error:
            reason = f"cannot reach {self.name}: {str(error) or type(error).__name__}"
            # An address that has never answered is more likely wrong than restarting.
            if not self._answered and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                raise DriftlineError(reason) from None
            raise UnavailableError(reason) from None
        self._answered = True
        if response.status_code in TRY_LATER:
            reason = f"{self.name} answered {response.status_code} {response.reason_phrase}"
            raise UnavailableError(reason, asked_wait_s(response))
        return response

    def _rejections(self, response: httpx.Response) -> dict[int, str]:
        body: Any
        try:
            body = response.json()
        except ValueError:
            body = None
        match response.status_code, body:
            case 200, {"accepted": int(), "rejected": list(rejected)}:
                return {each["index"]: each["reason"] for each in rejected}
            case 401, _:
                hint = "give its write token in DRIFTLINE_WRITE_TOKEN or --write-token"
            case _, {"error": str(error)}:
                hint = error[:300]
            case _ if response.is_redirect:
                hint = "it redirects, so give --to the final address"
            case _:
                hint = "is this the address of driftline's gateway?"
        raise DriftlineError(f"{self.name} answered {response.status_code}: {hint}")


class _Topic:
    def __init__(self, runner: asyncio.Runner, log: Log, policy: Policy, topic: str) -> None:
        self.name = f"{topic} at {log.name}"
        self._runner = runner
        self._log = log
        self._policy = policy

    def entry(self, arrival: Arrival) -> Entry:
        return prepare(arrival, self._policy)

    def deliver(self, entries: Sequence[Entry]) -> dict[int, str]:
        try:
            self._runner.run(self._log.append("turns", entries))
        except LogUnavailableError as error:
            raise UnavailableError(str(error)) from None
        return {}


def only_target(usage: str, **targets: object) -> str:
    """The name of the one option that was given. One that was typed wins over a DRIFTLINE_* variable."""
    given = [name for name, value in targets.items() if value]
    typed = [name for name in given if os.environ.get(f"DRIFTLINE_{name.upper()}") != str(targets[name])]
    if len(typed or given) != 1:
        raise DriftlineError(usage)
    return (typed or given)[0]


def endpoint_of(address: str, token: str | None, flag: str) -> Endpoint:
    address = address if "://" in address else f"http://{address}"
    try:
        Endpoint.parse(address, None)
    except DriftlineError:
        raise DriftlineError(f"{flag} takes an address such as http://127.0.0.1:4318") from None
    return Endpoint.parse(address, token)


def http_client(endpoint: Endpoint) -> httpx.Client:
    headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    # A proxy that is set for model calls cannot reach this machine's loopback.
    return httpx.Client(headers=headers, timeout=_TIMEOUT, trust_env=not is_loopback(endpoint.url.host))


def open_destination(
    kafka: KafkaSettings | None, to: str | None, token: str | None, policy: Policy | None
) -> AbstractContextManager[Destination]:
    """The turns topic if `kafka` is given, and otherwise the gateway at `to`."""
    if kafka is not None:
        return _open_topic(kafka, policy)
    return _open_gateway(endpoint_of(to or "", token, "--to"), policy)


@contextmanager
def _open_gateway(endpoint: Endpoint, policy: Policy | None) -> Iterator[Destination]:
    with http_client(endpoint) as client:
        client.headers["Content-Type"] = "application/x-ndjson"
        yield _Gateway(client, endpoint, policy)


@contextmanager
def _open_topic(kafka: KafkaSettings, policy: Policy | None) -> Iterator[Destination]:
    """Without a policy it takes the processors', so that text which they would redact is not logged."""
    stack = AsyncExitStack()
    with asyncio.Runner() as runner:
        try:
            log = runner.run(stack.enter_async_context(open_log(kafka, create_topics=True)))
            if policy is None:
                change = runner.run(last_policy_change(log, 0))
                policy = Policy(change.policy if change else None)
            yield _Topic(runner, log, policy, kafka.topic("turns"))
        finally:
            runner.run(stack.aclose())
