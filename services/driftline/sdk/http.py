"""Batches to POST /v1/turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx

from driftline.errors import DriftlineError
from driftline.network import TRY_LATER, is_loopback, retry_after_s
from driftline.sdk.transport import Receipt, UnavailableError

_ROUTE = "/v1/turns"
_TIMEOUT = httpx.Timeout(30, connect=5)
_MAX_RETRY_AFTER_S = 300.0
_HINTS = {
    401: "set DRIFTLINE_WRITE_TOKEN to the server's write token",
    403: "set DRIFTLINE_WRITE_TOKEN to the server's write token",
    404: "is DRIFTLINE_URL (or --to) the address of driftline's gateway?",
}


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    token: str | None = field(repr=False)

    @classmethod
    def parse(cls, address: str, token: str | None) -> "Endpoint":
        """Its errors quote neither value, since both can hold a secret."""
        try:
            url = httpx.URL(address.strip())
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 65536:
            raise DriftlineError("the server's URL (DRIFTLINE_URL) must look like http://HOST:PORT")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise DriftlineError("the write token (DRIFTLINE_WRITE_TOKEN) must be printable ASCII")
        return cls(url.copy_with(path=url.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE), token or None)

    def route(self, path: str) -> str:
        return str(self.url.copy_with(query=None)).removesuffix(_ROUTE) + path

    @property
    def name(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc.decode()}"


def open_http(endpoint: Endpoint) -> httpx.Client:
    headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    transport = None
    # A proxy that is set for model calls cannot reach this machine's loopback.
    if is_loopback(endpoint.url.host):
        # Certificates are slow to load, and plain HTTP has no use for them.
        transport = httpx.HTTPTransport(verify=endpoint.url.scheme == "https")
    return httpx.Client(headers=headers, timeout=_TIMEOUT, transport=transport)


class HttpTransport:
    def __init__(self, endpoint: Endpoint, route: str | None = None) -> None:
        self._url = endpoint.route(route) if route else endpoint.url
        self._http = open_http(endpoint)
        self._http.headers["Content-Type"] = "application/x-ndjson"

    def send(self, events: Sequence[bytes]) -> Receipt:
        try:
            response = self._http.post(self._url, content=b"\n".join(events))
        except httpx.TransportError as error:
            connected = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise UnavailableError(str(error) or type(error).__name__, connected=connected) from None
        status = response.status_code
        if status in TRY_LATER:
            wait_s = retry_after_s(response.headers.get("Retry-After"), _MAX_RETRY_AFTER_S)
            raise UnavailableError(f"HTTP {status}", wait_s or 0.0)
        if response.is_server_error:
            raise DriftlineError(f"HTTP {status}")
        if status != 413:
            return _receipt(response, len(events))
        if len(events) == 1:
            return Receipt(
                {0: "the turn is larger than the gateway takes; raise its --max-request-mb"}, unread=[0]
            )
        half = len(events) // 2
        first, second = self.send(events[:half]), self.send(events[half:])
        unread = [*first.unread, *(half + index for index in second.unread)]
        later = {half + index: reason for index, reason in second.rejections.items()}
        return Receipt(
            {**first.rejections, **later},
            first.refused or second.refused,
            unread,
            [*first.warnings, *second.warnings],
        )

    def close(self) -> None:
        self._http.close()


def _receipt(response: httpx.Response, count: int) -> Receipt:
    body: Any
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"accepted": int(), "rejected": list(rejected)}:
            return Receipt(
                {each["index"]: each["reason"] for each in rejected}, warnings=body.get("warnings", ())
            )
        case {"error": str(error)} if response.status_code not in _HINTS:
            hint = error[:300]
        case _ if response.is_redirect:
            hint = "it redirects, so give the final address"
        case _:
            hint = _HINTS.get(404 if response.is_success else response.status_code, response.reason_phrase)
    return Receipt.refusal(count, f"HTTP {response.status_code}: {hint}")
