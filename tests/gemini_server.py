"""A loopback server that speaks the Gemini API, for the real google-genai client."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Gemini(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "cachedContents" in self.path:
            return self.answer(200, {"name": "cachedContents/one"})
        server.asked.append((time.monotonic(), request))
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if reply == "hang":
            server.released.wait(60)
            reply = server.default
        if isinstance(reply, int):
            body = {
                "error": {
                    "code": reply,
                    "message": "no",
                    "details": [{"retryDelay": "1.2s"}] * (reply == 429),
                }
            }
        elif reply == "block":
            body = {"promptFeedback": {"blockReason": "SAFETY"}}
        else:
            candidate = {"content": {"role": "model", "parts": [{"text": reply}]}, "finishReason": "STOP"}
            body = {
                "candidates": [candidate],
                "usageMetadata": {"promptTokenCount": server.prompt_tokens, "candidatesTokenCount": 7},
            }
        return self.answer(reply if isinstance(reply, int) else 200, body)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def gemini_server(monkeypatch, default):
    """`replies` are played in order, and the last one for ever. `asked` has each request with its time."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Gemini) as server:
        server.default, server.replies, server.prompt_tokens = default, [default], 100
        server.asked, server.released = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GOOGLE_API_KEY", "unused")
        yield server
        server.released.set()
        server.shutdown()
