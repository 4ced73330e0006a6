"""JSON in and out of the explorer's routes."""

import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.errors import DriftlineError
from driftline.explorer.index import IndexUnavailableError
from driftline.log.base import LogUnavailableError

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_COMPRESS_BYTES = 16_000

_T = TypeVar("_T")


class RefusedError(DriftlineError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_route(answer: Callable[[web.Request], Awaitable[object]]) -> Handler:
    """Sends what `answer` returns as JSON, and an error as `{"error": reason}`."""

    @functools.wraps(answer)
    async def handle(request: web.Request) -> web.Response:
        try:
            status, body = 200, await answer(request)
        except RefusedError as error:
            status, body = error.status, {"error": str(error)}
        except (LogUnavailableError, IndexUnavailableError) as error:
            status, body = 503, {"error": str(error)}
        headers = _HEADERS | ({"Retry-After": "1"} if status in (429, 503) else {})
        encoded = msgspec.json.encode(body)
        response = web.Response(status=status, body=encoded, content_type="application/json", headers=headers)
        if len(encoded) > _COMPRESS_BYTES:
            response.enable_compression()
        return response

    return handle


def parameters(given: Mapping[str, Any], shape: type[_T]) -> _T:
    """An empty parameter is one that was not given, as an HTML form sends it."""
    try:
        return msgspec.convert(
            {name: text for name, text in given.items() if text != ""}, shape, strict=False
        )
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RefusedError(400, f"bad parameter: {str(error).replace('`$.', '`')}") from None
