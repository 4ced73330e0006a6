"""A stand-in for a pager: receives Alertmanager's notifications, and keeps or prints them.

It needs only the standard library, so docker-compose.yml runs this one file as it is.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


@dataclass(frozen=True)
class Page:
    """One alert of one notification."""

    status: str
    receiver: str
    labels: dict[str, str]
    annotations: dict[str, str]
    received_at: float

    def __str__(self) -> str:
        lines = [f"[{self.status.upper()}] {self.labels.get('alertname')} ({self.labels.get('severity')})"]
        if self.status == "firing":
            lines += [f"  {name}: {text}" for name, text in self.annotations.items() if name != "summary"]
        else:
            lines += [
                f"  {name}: {self.labels[name]}" for name in ("system", "run_id") if name in self.labels
            ]
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


class Webhook:
    """Use as a context manager. Pages go to `on_page` if it is given, and are kept otherwise."""

    def __init__(
        self, port: int = 0, host: str = "127.0.0.1", on_page: Callable[[Page], None] | None = None
    ) -> None:
        self.received: list[Page] = []
        deliver = on_page or self.received.append

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                try:
                    pages = _pages(self.rfile.read(int(self.headers.get("Content-Length", 0))))
                except (ValueError, LookupError, TypeError):
                    self.send_error(400, "Not an Alertmanager notification")
                    return
                for page in pages:
                    deliver(page)
                self.do_GET()

            def do_GET(self) -> None:
                self.send_response(200)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self.server = ThreadingHTTPServer((host, port), Handler)
        self.url = f"http://{host}:{self.server.server_port}/"

    def pages(self, status: str = "firing", **labels: str) -> list[Page]:
        return [p for p in self.received if p.status == status and labels.items() <= p.labels.items()]

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()


def _pages(body: bytes) -> list[Page]:
    sent = json.loads(body)
    now = time.time()
    return [Page(a["status"], sent["receiver"], a["labels"], a["annotations"], now) for a in sent["alerts"]]


def show(page: Page) -> None:
    print(page, flush=True)


if __name__ == "__main__":
    host, _, port = sys.argv[1].rpartition(":")
    Webhook(int(port), host, show).server.serve_forever()
