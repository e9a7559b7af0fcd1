"""A webhook's receiver, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.waiting import until


class Receiver:
    """`answer` gives the status for a body. With None it closes the connection without an answer."""

    def __init__(self, answer):
        self.answer = answer
        self.tried, self.taken = [], []

    def verified(self, secret, count):
        """The bodies that it took, once there are that many different ones."""
        until(lambda: len({headers["webhook-id"] for headers, _ in self.taken}) >= count)
        once = {headers["webhook-id"]: Webhook(secret).verify(body, headers) for headers, body in self.taken}
        return list(once.values())


@contextmanager
def receiving(answer=lambda body: 204):
    receiver = Receiver(answer)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = dict(self.headers), self.rfile.read(int(self.headers["content-length"]))
            receiver.tried.append(request)
            if (status := receiver.answer(json.loads(request[1]))) is None:
                return
            if status < 300:
                receiver.taken.append(request)
            self.send_response(status)
            self.send_header("Location", receiver.url)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
