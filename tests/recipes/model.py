"""A scripted model behind OpenAI's chat API. The user's message names the script."""

import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, CACHED_TOKENS, ANSWER_TOKENS = 100, 60, 10
FAILS = object()

# Each step is an answer, or the pages to read at once.
SCRIPTS = {
    "healthy": [[1], [2, 3], "The guide has three pages."],
    "loop": [*[[7]] * 5, "I could not find it."],
    "limit": [[page] for page in range(1, 9)],
    # Last, because smolagents then leaves its root open, and later runs would lie beneath it.
    "crash": [[1], [2], FAILS],
}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.steps = Counter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def message_for(self, request):
        """None if the call is to fail."""
        name = re.search(r"script:(\w+)", json.dumps(request["messages"]))[1]
        tools = [tool["function"]["name"] for tool in request.get("tools") or []]
        step = SCRIPTS[name][min(self.steps[name], len(SCRIPTS[name]) - 1)]
        if step is FAILS:
            return None
        self.steps[name] += 1
        if isinstance(step, list) and tools:
            calls = [("read_page", {"page": page}) for page in step]
        elif "final_answer" in tools:
            calls = [("final_answer", {"answer": step})]
        else:
            return {"role": "assistant", "content": step if isinstance(step, str) else "I ran out of steps."}
        listed = [
            {
                "index": index,
                "id": f"call_{name}_{self.steps[name]}_{index}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps(arguments)},
            }
            for index, (tool, arguments) in enumerate(calls)
        ]
        return {"role": "assistant", "content": None, "tool_calls": listed}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (message := self.server.message_for(request)) is None:
            # Not 500, which every client would retry for a while.
            return self._send(400, json.dumps({"error": {"message": "The model is gone."}}))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        reply = {"id": f"reply-{self.server.steps.total()}", "created": 1, "model": "gpt-4o-mini"}
        usage = {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": ANSWER_TOKENS,
            "total_tokens": PROMPT_TOKENS + ANSWER_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        if not request.get("stream"):
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            return self._send(
                200, json.dumps({**reply, "object": "chat.completion", "choices": choices, "usage": usage})
            )
        chunks = [
            {"choices": [{"index": 0, "delta": message}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {"choices": [], "usage": usage},
        ]
        lines = [
            *(json.dumps({**reply, "object": "chat.completion.chunk", **chunk}) for chunk in chunks),
            "[DONE]",
        ]
        return self._send(200, "".join(f"data: {line}\n\n" for line in lines), "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
