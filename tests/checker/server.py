"""A real HTTP server that speaks OpenAI's API with known delays, and misbehaves on request. A word is a token."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Script:
    ttft: float = 0.0
    tbt: float = 0.0
    tokens_per_chunk: int = 1
    # How many tokens of a streamed chat reply are reasoning.
    reasoning: int = 0
    usage: bool = True
    key: str | None = None
    models: list[dict] = field(default_factory=lambda: [{"id": "scripted"}])
    missing_routes: tuple[str, ...] = ()
    # Given a generation's number, what goes wrong with it: a name from `_Handler.stream`, or an HTTP status.
    fault: Callable[[int], str | int | None] = lambda number: None
    # Runs before each generation, which it may hold up.
    before: Callable[[dict], object] = lambda body: None
    # What any other POST is answered with: JSON, or a status and JSON.
    answer: Callable[[str, dict], object] | None = None

    url: str = ""
    bodies: list[dict] = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)


def count_tokens(body: dict) -> int:
    """A start token, and for chat four more for each message's template."""
    if "messages" not in body:
        return 1 + len(body["prompt"].split())
    return 1 + sum(4 + len(str(message["content"]).split()) for message in body["messages"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    script: Script

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        if self.is_allowed():
            self.send_json(200, {"object": "list", "data": self.script.models})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.arrived = time.perf_counter()
        if not self.is_allowed():
            return None
        if self.path == "/tokenize":
            return self.send_json(200, {"count": count_tokens(body)})
        with self.script.lock:
            fault = self.script.fault(len(self.script.bodies))
            self.script.bodies.append(body)
        self.script.before(body)
        if fault == "hang":
            return self.script.closing.wait()
        if isinstance(fault, int):
            return self.send_json(fault, {"error": {"message": f"scripted {fault}"}})
        if body.get("stream"):
            return self.stream(body, fault)
        answer = self.script.answer(self.path, body)
        return self.send_json(*(answer if isinstance(answer, tuple) else (200, answer)))

    def is_allowed(self) -> bool:
        if self.script.key and self.headers["Authorization"] != f"Bearer {self.script.key}":
            return self.send_json(401, {"error": {"message": "wrong key"}})
        return self.path not in self.script.missing_routes or self.send_json(404, {"detail": "Not Found"})

    def send_json(self, status: int, value: object) -> None:
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(data)

    def stream(self, body: dict, fault: str | None) -> None:
        def text(content: str, finish: str | None = None) -> dict:
            choice = {"delta": {"content": content}} if "messages" in body else {"text": content}
            return {"id": "reply", "choices": [{"index": 0, **choice, "finish_reason": finish}]}

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.send_frame(text(""))
        total = 0 if fault == "empty" else body.get("max_tokens") or body["max_completion_tokens"]
        while fault == "trickle" and not self.script.closing.wait(0.01):
            self.send_frame(text(" more"))
        for first in range(0, total, size := self.script.tokens_per_chunk):
            time.sleep(max(self.arrived + self.script.ttft + first * self.script.tbt - time.perf_counter(), 0))
            if first < self.script.reasoning:
                self.send_frame({"choices": [{"delta": {"reasoning_content": " hm"}}]})
                continue
            if fault == "no answer":
                break
            self.send_frame(text(("\n" if fault == "blank" else " word") * min(size, total - first)))
        if fault == "error frame":
            self.send_frame({"error": {"message": "the engine died"}})
        if fault == "not json":
            self.send_frame("<html>")
        if fault != "cut off":
            self.send_frame(text("", "stop" if fault in ("stop", "no answer") else "length"))
            if self.script.usage:
                usage = {"prompt_tokens": count_tokens(body), "completion_tokens": total}
                self.send_frame({"choices": [], "usage": usage})
            self.send_frame("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def send_frame(self, frame: dict | str) -> None:
        data = f"data: {frame if isinstance(frame, str) else json.dumps(frame)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def serving(script: Script) -> Iterator[Script]:
    with _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"script": script})) as server:
        script.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield script
        finally:
            script.closing.set()
            server.shutdown()
