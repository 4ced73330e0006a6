"""A webhook for `--notify` that can go away, or hang in the middle of a delivery."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

from deploy.stack import free_port


class Taken(NamedTuple):
    headers: dict[str, str]
    body: bytes
    message: dict[str, Any]


class Receiver:
    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.taken: list[Taken] = []
        self.answering = threading.Event()
        """A message that comes while this is clear is held until it is set, and then dropped."""
        self.holding = threading.Event()
        self._server: ThreadingHTTPServer | None = None

    def told(self) -> Counter[str]:
        """How often each run has been named."""
        return Counter(run_id for each in self.taken for run_id in each.message["run_ids"])

    def start(self) -> Self:
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if not receiver.answering.is_set():
                    receiver.holding.set()
                    receiver.answering.wait()
                    receiver.holding.clear()
                    return
                receiver.taken.append(Taken(dict(self.headers), body, json.loads(body)))
                self.send_response(200)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self, *_: object) -> None:
        self.answering.set()
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    __enter__, __exit__ = start, stop
