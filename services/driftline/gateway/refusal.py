"""Replies to requests that are refused whole."""

from aiohttp import hdrs, web
from google.rpc import code_pb2, status_pb2

PROTOBUF = "application/x-protobuf"
PROTOBUF_TYPES = (PROTOBUF, "application/protobuf")

_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


class RefusedError(Exception):
    """Its message goes to the sender, so it never quotes the body."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refuse(request: web.Request, status: int, message: str) -> web.Response:
    """`{"error": ...}`, or on OTLP's routes a google.rpc.Status in the request's own encoding."""
    is_otlp = request.path in ("/v1/traces", "/v1/logs")
    if is_otlp and status == 408:
        status = 503  # OTLP's senders drop a batch that gets 408.
    headers: dict[str, str] = {}
    if status in (429, 503):
        # Python's exporter gives up at once on a delay that passes its 10 s deadline.
        headers[hdrs.RETRY_AFTER] = "1"
    elif status == 401:
        headers[hdrs.WWW_AUTHENTICATE] = 'Bearer realm="driftline"'
    if not is_otlp:
        return web.json_response({"error": message}, status=status, headers=headers)
    code = _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT)
    if request.content_type not in PROTOBUF_TYPES:
        return web.json_response({"code": code, "message": message}, status=status, headers=headers)
    body = status_pb2.Status(code=code, message=message).SerializeToString()
    return web.Response(body=body, status=status, headers=headers, content_type=PROTOBUF)
