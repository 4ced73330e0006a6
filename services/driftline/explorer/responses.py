"""JSON in and out of the explorer's routes."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.explorer.tables import IndexUnavailableError
from driftline.gateway.refusal import RefusedError, refuse
from driftline.log.base import LogUnavailableError

_HEADERS = {"Cache-Control": "no-store"}
_COMPRESS_BYTES = 16_000
_MAX_FORM_BYTES = 10_000
_REPEATABLE = ("tag", "turns")

_T = TypeVar("_T")


def json_route(answer: Callable[[web.Request], Awaitable[object]]) -> Handler:
    """Sends what `answer` returns as JSON, and an error as `{"error": reason}`."""

    @functools.wraps(answer)
    async def handle(request: web.Request) -> web.Response:
        try:
            encoded = msgspec.json.encode(await answer(request))
        except RefusedError as error:
            return refuse(request, error.status, str(error))
        except (LogUnavailableError, IndexUnavailableError) as error:
            return refuse(request, 503, str(error))
        response = web.Response(body=encoded, content_type="application/json", headers=_HEADERS)
        if len(encoded) > _COMPRESS_BYTES:
            response.enable_compression()
        return response

    return handle


def parameters(request: web.Request, shape: type[_T]) -> _T:
    """An empty parameter is one that was not given, as an HTML form sends it."""
    given: dict[str, Any] = {}
    for name, text in request.query.items():
        if text and name in _REPEATABLE:
            given.setdefault(name, []).append(text)
        elif text:
            given[name] = text
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RefusedError(400, f"bad parameter: {str(error).replace('`$.', '`')}") from None


async def form(request: web.Request, shape: type[_T]) -> _T:
    # Another site's form cannot send this type.
    if request.content_type != "application/json":
        raise RefusedError(415, "send the experiment as application/json")
    if request.content_length is None or request.content_length > _MAX_FORM_BYTES:
        raise RefusedError(413, f"an experiment has a Content-Length of at most {_MAX_FORM_BYTES:,}")
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusedError(400, f"bad experiment: {error}") from None
