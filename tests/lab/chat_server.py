"""An OpenAI-compatible endpoint on loopback, whose answers a test chooses."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    status: int
    body: bytes = b""
    retry_after: str | None = "0"


HANG_UP = object()


class ChatServer:
    """`answer(request)` returns the reply's text, a whole choice, a Raw response or HANG_UP."""

    def __init__(self, answer):
        self.requests = []
        self.authorizations = []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.requests.append(request)
                outer.authorizations.append(self.headers["Authorization"])
                reply = answer(request) if self.path == "/v1/chat/completions" else Raw(404)
                if reply is not HANG_UP:
                    with contextlib.suppress(ConnectionError):
                        self.reply(_as_raw(reply))

            def reply(self, raw):
                self.send_response(raw.status)
                self.send_header("Content-Length", str(len(raw.body)))
                if raw.retry_after is not None:
                    self.send_header("Retry-After", raw.retry_after)
                self.end_headers()
                self.wfile.write(raw.body)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _as_raw(reply):
    if isinstance(reply, Raw):
        return reply
    choice = {"message": {"role": "assistant", "content": reply}} if isinstance(reply, str) else reply
    return Raw(200, json.dumps({"choices": [choice], "usage": {"total_tokens": 7}}).encode())


def in_turn(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


def obedient(request):
    """A model that says just what the script asks of it."""
    return request["messages"][1]["content"].rpartition("\n")[2]
