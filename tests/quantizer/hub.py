"""Enough of the hub's HTTP API, on loopback, for the real client to list and download from."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
SIGNATURE = "a-dummy-signature"
_ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)")


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos: dict[str, Path] = {}
        self.token: str | None = None
        self.gated = False
        # The repos that need the token; all of them, if it is empty.
        self.private: set[str] = set()
        self.authorized: list[str] = []
        self.outage: int | None = None
        # One answer each for the next requests: a status, a body and headers.
        self.surprises: list[tuple[int, bytes, dict[str, str]]] = []
        # The address of another server, which the weights are then fetched from by a signed URL.
        self.file_server: str | None = None
        # Cleared, it holds up the download of the weights.
        self.flowing = threading.Event()
        self.flowing.set()
        self.requests: list[str] = []
        self.downloads: list[str] = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: FakeHub

    def do_GET(self):
        hub = self.server
        if not (route := _ROUTE.fullmatch(unquote(urlsplit(self.path).path))):
            return self._reply(404)
        repo, action, revision, name = route.groups()
        hub.requests.append(self.path)
        if hub.surprises:
            return self._reply(*hub.surprises.pop(0))
        if hub.outage:
            return self._reply(hub.outage)
        if self.headers["Authorization"]:
            hub.authorized.append(repo)
        has_token = self.headers["Authorization"] == f"Bearer {hub.token}"
        is_private = bool(hub.token) and not hub.gated and repo in (hub.private or hub.repos)
        is_barred = hub.gated and not has_token
        if repo not in hub.repos or (is_private and not has_token):
            return self._reply(401, headers={"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", COMMIT):
            return self._reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if action == "revision":
            return self._reply(
                200, json.dumps({"id": repo, "sha": COMMIT, "private": is_private, "gated": hub.gated}).encode()
            )
        if action == "tree":
            return self._reply(200, json.dumps(list(_listing(hub.repos[repo], is_barred))).encode())
        if is_barred:
            return self._reply(403, headers={"X-Error-Code": "GatedRepo"})
        data = (hub.repos[repo] / name).read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
        if hub.file_server and name == "model.safetensors":
            signed = {"Location": f"{hub.file_server}{self.path}?Signature={SIGNATURE}", "X-Linked-Size": len(data)}
            return self._reply(302, headers=headers | signed)
        if self.command == "GET":
            hub.downloads.append(name)
            if name == "model.safetensors" and not hub.flowing.is_set():
                return hub.flowing.wait()
        return self._reply(200, data, headers)

    do_HEAD = do_GET

    def _reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _listing(folder, is_barred):
    for path in filter(Path.is_file, folder.rglob("*")):
        digest, size = hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size
        large = {"lfs": {"oid": digest, "size": size, "pointerSize": 130}} if path.suffix == ".safetensors" else {}
        if large and is_barred:
            large["xetHash"] = "*" * 64
        yield {"type": "file", "path": str(path.relative_to(folder)), "size": size, "oid": digest[:40], **large}
