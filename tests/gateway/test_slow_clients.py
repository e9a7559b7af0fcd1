"""Clients that stop sending or reading."""

import json
import socket
from contextlib import ExitStack

import httpx
import pytest

from tests.gateway.site import ADMIN_KEY
from tests.support.waiting import PATIENCE, until


@pytest.fixture(scope="module")
def impatient(site):
    return site.replica(gateway_stall_seconds=1)


def sending(gateway, data: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), PATIENCE)
    connection.sendall(data)
    return connection


def head(length: int, key: str = ADMIN_KEY) -> bytes:
    lines = ["POST /v1/completions HTTP/1.1", "Host: x", f"Authorization: Bearer {key}", f"Content-Length: {length}"]
    return "\r\n".join([*lines, "", ""]).encode()


@pytest.mark.parametrize(
    ("sent", "answer"),
    [(b"", b""), (b"GET /healthz HTTP/1.1\r\nHo", b""), (head(100) + b"{", b"HTTP/1.1 408")],
    ids=["nothing", "half the headers", "half the body"],
)
def test_a_client_that_stops_sending_is_dropped(impatient, sent, answer):
    with sending(impatient, sent) as connection, connection.makefile("rb") as response:
        assert response.read()[:12] == answer


def test_a_client_that_stops_reading_is_dropped_and_its_generation_ends(site, impatient, deployed):
    body, earlier = (
        json.dumps({"model": deployed, "prompt": "flood", "stream": True}).encode(),
        len(site.predictors.requests),
    )

    with sending(impatient, head(len(body)) + body):
        until(lambda: len(site.predictors.requests) > earlier)
        assert until(lambda: site.predictors.generating == 0)


def test_large_bodies_share_a_bound_that_leaves_room_for_other_keys_and_small_requests(gateway, deployed):
    key, large = gateway.key("developer"), {"model": deployed, "prompt": "a" * 2**20}
    http = gateway.http_with(key)
    with ExitStack() as connections:

        def is_refused():
            connections.enter_context(sending(gateway, head(2**22, key) + bytes(2**17)))
            return http.post("/v1/completions", json=large).status_code == 429

        until(is_refused)
        assert http.post("/v1/completions", json={"model": deployed}).is_success
        assert gateway.http.post("/v1/completions", json=large).is_success
    until(lambda: http.post("/v1/completions", json=large).is_success)
