"""Stands in for `vllm serve` where there is no GPU. It notes what it is asked, and replays a scripted stream."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import UnixStreamServer

FOLDER = Path(os.environ["STAND_IN_FOLDER"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path in ("/health", "/v1/models") else 404, [])
        if self.path == "/v1/models":  # Nobody reads a body from /health, so writing one could break the pipe.
            model = {"max_model_len": int(os.environ.get("STAND_IN_CONTEXT", 10**6))}
            self.wfile.write(json.dumps({"data": [model]}).encode())

    def do_POST(self):
        (FOLDER / "request.json").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(200 if self.path == "/v1/completions" else 404, json.loads((FOLDER / "events.json").read_text()))
        if (FOLDER / "fault-in-generating.txt").exists():
            time.sleep(1)  # vLLM answers first, and finds only later that its worker is dead.
            sys.exit((FOLDER / "fault-in-generating.txt").read_text())

    def answer(self, status, events):
        self.send_response(status)
        self.end_headers()
        for event in events:
            self.wfile.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    (FOLDER / "arguments.json").write_text(json.dumps(sys.argv[1:]))
    if (FOLDER / "last-words.txt").exists():
        sys.exit((FOLDER / "last-words.txt").read_text())
    UnixStreamServer(sys.argv[sys.argv.index("--uds") + 1], Handler).serve_forever()
