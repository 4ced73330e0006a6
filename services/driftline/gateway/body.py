"""Reads a request's body within fixed bounds of memory and time."""

import asyncio
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from driftline.gateway.refusal import RefusedError

MAX_REQUESTS = 512
READ_TIMEOUT_S = 30.0

_GZIP_MAGIC = b"\x1f\x8b"
_STEP = 256 * 1024


class Capacity:
    """The requests in progress. Past its bounds a sender is told to retry, so no queue can grow."""

    def __init__(self, max_bytes: int, max_requests: int = MAX_REQUESTS) -> None:
        self.free_bytes = max_bytes
        self.free_requests = max_requests

    @contextmanager
    def claim(self) -> Iterator["Claim"]:
        if self.free_requests <= 0:
            raise _overloaded()
        claim = Claim(self)
        self.free_requests -= 1
        try:
            yield claim
        finally:
            self.free_requests += 1
            self.free_bytes += claim.size


class Claim:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.size = 0

    def grow(self, size: int) -> None:
        if size > self._capacity.free_bytes:
            raise _overloaded()
        self._capacity.free_bytes -= size
        self.size += size


async def read_body(request: web.Request, limit: int, claim: Claim) -> bytes:
    """The body, inflated. Raises RefusedError as soon as it passes `limit`, before or after inflating."""
    encoding = request.headers.get(hdrs.CONTENT_ENCODING, "identity").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise RefusedError(415, "Content-Encoding must be gzip, deflate or absent")
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    body = await _receive(request, limit, claim)
    # Going by the content also takes a .gz file that was posted as it is.
    if body.startswith(_GZIP_MAGIC) or (encoding == "deflate" and body.startswith(b"x")):
        return await _inflate(body, limit, claim)
    return body


async def _receive(request: web.Request, limit: int, claim: Claim) -> bytes:
    chunks = []
    try:
        async with asyncio.timeout(READ_TIMEOUT_S):
            async for chunk in request.content.iter_any():
                if claim.size + len(chunk) > limit:
                    raise _too_large(limit)
                claim.grow(len(chunk))
                chunks.append(chunk)
    except TimeoutError:
        raise RefusedError(408, f"the body did not arrive within {READ_TIMEOUT_S:g} s") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise RefusedError(400, "the body was cut off or wrongly encoded") from None
    return b"".join(chunks)


async def _inflate(packed: bytes, limit: int, claim: Claim) -> bytes:
    chunks, size = [], 0
    try:
        for count, chunk in enumerate(_inflated_chunks(packed)):
            if (size := size + len(chunk)) > limit:
                raise _too_large(limit)
            claim.grow(len(chunk))
            if chunk:
                chunks.append(chunk)
            if count:
                await asyncio.sleep(0)
    except zlib.error:
        raise RefusedError(400, "the compressed body is damaged or cut off") from None
    return b"".join(chunks)


def _inflated_chunks(packed: bytes) -> Iterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    for start in range(0, len(packed), _STEP):
        pending = packed[start : start + _STEP]
        while pending:
            if inflater.eof:  # Files joined with cat are several members.
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield inflater.decompress(pending, _STEP)
            pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof and (rest := inflater.flush()):
        yield rest
    if not inflater.eof:
        raise zlib.error


def _too_large(limit: int) -> RefusedError:
    return RefusedError(
        413, f"the body is over {limit:,} bytes, inflated: send smaller batches or raise --max-request-mb"
    )


def _overloaded() -> RefusedError:
    return RefusedError(429, "the gateway is at capacity: retry shortly")
