"""A stand-in for the gateway on loopback, for what the real one cannot be made to do on cue."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

NOTICES = {"end_of_run", "call_started", "lost_turns"}


class Receiver:
    """Keeps the events that it accepts. `script` holds (status, headers, body) answers to give first."""

    def __init__(self, port=0):
        self.events = []
        self.requests = []
        self.script = deque()
        self.halts = {}
        self.outcomes = []
        self.max_body = None
        self.open = threading.Event()
        self.open.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.requests.append({"path": self.path, "headers": self.headers})
                receiver.open.wait()
                self.answer(*receiver._answer(self.path, body))

            def do_GET(self):
                receiver.open.wait()
                reason = receiver.halts.get(unquote(self.path.removeprefix("/v1/gates/")))
                self.answer(
                    200, {}, json.dumps({"gate": "YIELD" if reason else "CONTINUE", "reason": reason})
                )

            def answer(self, status, headers, answer):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(answer)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def _answer(self, path, body):
        if self.script:
            return self.script.popleft()
        if self.max_body and len(body) > self.max_body:
            return 413, {}, '{"error": "too large"}'
        events = [json.loads(line) for line in body.split(b"\n")]
        (self.outcomes if path == "/v1/outcomes" else self.events).extend(events)
        return 200, {}, json.dumps({"accepted": len(events), "rejected": []})

    @property
    def turns(self):
        return [event for event in self.events if not NOTICES & event.keys()]

    def told(self, field):
        return [event[field] for event in self.events if field in event]

    @property
    def ended(self):
        return [event["run_id"] for event in self.events if event.get("end_of_run")]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
