"""Reads a request's body within fixed bounds of memory and time."""

import asyncio
import io
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import contextmanager

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from driftline.gateway.refusal import RefusedError

MAX_REQUESTS = 512
READ_TIMEOUT_S = 30.0

_GZIP_MAGIC = b"\x1f\x8b"
_STEP = 256 * 1024

Grow = Callable[[int], None]
"""Claims that many more bytes for a request. Raises RefusedError."""


class Capacity:
    """The requests in progress. Past its bounds a sender is told to retry, so no queue can grow."""

    def __init__(self, max_bytes: int) -> None:
        self._free_bytes = max_bytes
        self._free_requests = MAX_REQUESTS

    @contextmanager
    def claim(self) -> Iterator[Grow]:
        held = 0

        def grow(size: int) -> None:
            nonlocal held
            if size > self._free_bytes or self._free_requests < 0:
                raise RefusedError(429, "the gateway is at capacity: retry shortly")
            self._free_bytes -= size
            held += size

        self._free_requests -= 1
        try:
            grow(0)
            yield grow
        finally:
            self._free_requests += 1
            self._free_bytes += held


async def read_body(request: web.Request, limit: int, grow: Grow) -> bytes:
    """The body, inflated. Raises RefusedError as soon as it passes `limit`, before or after inflating."""
    encoding = request.headers.get(hdrs.CONTENT_ENCODING, "identity").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise RefusedError(415, "Content-Encoding must be gzip, deflate or absent")
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    try:
        async with asyncio.timeout(READ_TIMEOUT_S):
            body = await _gather(request.content.iter_any(), limit, grow)
        # Going by the content also takes a .gz file that was posted as it is.
        if body.startswith(_GZIP_MAGIC) or (encoding == "deflate" and body.startswith(b"x")):
            return await _gather(_inflated_chunks(body), limit, grow)
    except TimeoutError:
        raise RefusedError(408, f"the body did not arrive within {READ_TIMEOUT_S:g} s") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise RefusedError(400, "the body was cut off or wrongly encoded") from None
    except zlib.error:
        raise RefusedError(400, "the compressed body is damaged or cut off") from None
    return body


async def _gather(chunks: AsyncIterable[bytes], limit: int, grow: Grow) -> bytes:
    body = io.BytesIO()
    async for chunk in chunks:
        if body.tell() + len(chunk) > limit:
            raise _too_large(limit)
        grow(len(chunk))
        body.write(chunk)
    return body.getvalue()


async def _inflated_chunks(packed: bytes) -> AsyncIterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    for start in range(0, len(packed), _STEP):
        pending = packed[start : start + _STEP]
        while pending:
            if inflater.eof:  # Files joined with cat are several members.
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield inflater.decompress(pending, _STEP)
            pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            await asyncio.sleep(0)
    if not inflater.eof and (rest := inflater.flush()):
        yield rest
    if not inflater.eof:
        raise zlib.error


def _too_large(limit: int) -> RefusedError:
    return RefusedError(
        413, f"the body is over {limit:,} bytes, inflated: send smaller batches or raise --max-request-mb"
    )
