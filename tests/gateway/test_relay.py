import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from aiohttp import web

from modelyard import Forbidden, Unavailable
from modelyard._domain.events import HealthChanged
from modelyard._domain.serving import KEY_ID_HEADER
from tests.gateway import predictors
from tests.gateway.site import ADMIN_KEY
from tests.support.waiting import until


def test_the_predictor_gets_the_body_with_the_platforms_key_and_never_the_callers(site, gateway, deployed):
    body = {"prompt": "{braces}", "chat_history": [{"sender": "Zoë", "message": "hi"}]}
    assert gateway.http.post(f"/submissions/{deployed}/chat", json=body).json()["model"] == deployed
    path, headers, received = site.predictors.requests[-1]
    assert (path, headers["Authorization"], received) == (f"/{deployed}/chat", f"Bearer {predictors.KEY}", body)
    assert headers[KEY_ID_HEADER] == "settings"
    assert ADMIN_KEY not in str(headers)


@pytest.mark.parametrize("path", ["/v1/responses", "/tokenize", "/detokenize"])
def test_a_route_that_names_its_model_in_the_body_reaches_that_predictor(site, gateway, deployed, path):
    assert gateway.http.post(path, json={"model": deployed}).json()["model"] == deployed
    assert site.predictors.requests[-1][0] == f"/{deployed}{path}"


def test_a_stream_arrives_while_it_is_generated_and_closing_it_stops_the_generation(site, gateway, deployed):
    pieces = gateway.client.stream_chat(deployed, "never end")
    assert (next(pieces), site.predictors.generating) == ("You said ", 1)
    pieces.close()
    until(lambda: site.predictors.generating == 0)


def test_hanging_up_before_a_whole_reply_stops_the_generation(site, gateway, deployed):
    body = json.dumps({"model": deployed, "prompt": "never end"})
    head = (
        f"POST /v1/completions HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        until(lambda: site.predictors.generating == 1)
    until(lambda: site.predictors.generating == 0)
    assert "Traceback" not in gateway.log.read_text()


def test_a_server_that_dies_in_mid_stream_gives_an_error_and_no_second_reply(gateway, deployed):
    pieces = []
    with pytest.raises(Unavailable, match="stopped in mid-reply"):
        pieces.extend(gateway.client.stream_chat(deployed, "die"))
    assert pieces == ["You said ", "die"]


def test_revoking_a_key_ends_its_open_generations(site, gateway, deployed):
    key = gateway.key("developer")
    client = gateway.client_with(key)
    stream = client.stream_chat(deployed, "never end")
    next(stream)
    with ThreadPoolExecutor() as pool:
        whole = pool.submit(client.chat, deployed, "never end")
        until(lambda: site.predictors.generating == 2)
        gateway.client.request("DELETE", f"/keys/{key.split('_')[1]}")
        with pytest.raises(Forbidden, match="revoked"):
            whole.result()
    with pytest.raises((Forbidden, Unavailable), match="revoked"):
        list(stream)
    until(lambda: site.predictors.generating == 0)


def test_requests_to_a_model_that_is_down_get_a_503_unless_it_answers_after_all(site, gateway):
    id = gateway.deploy()
    stream = gateway.client.stream_chat(id, "never end")
    next(stream)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gateway.http.post, "/v1/completions", json={"model": id, "prompt": "never end"})
        until(lambda: site.predictors.generating == 2)
        site.predictors.frozen.add(id)
        site.call(site.yard.publish, id, HealthChanged(health="down", reason="it froze"), 1)
        assert waiting.result().status_code == 503
    with pytest.raises(Unavailable, match="is down: it froze"):
        list(stream)
    assert gateway.http.post("/v1/completions", json={"model": id}).status_code == 503
    site.predictors.frozen.remove(id)
    until(lambda: gateway.http.post("/v1/completions", json={"model": id}).is_success)


@pytest.mark.parametrize(
    ("upstream", "status", "retry_after", "cause"),
    [
        (400, 400, "7", "its words"),
        (429, 429, "7", "its words"),
        (503, 503, "1", "not answering"),
        (401, 503, "1", "key"),
    ],
)
def test_a_predictors_refusal_is_passed_on_unless_it_would_blame_the_caller(
    site, gateway, upstream, status, retry_after, cause
):
    async def refuse(_):
        return web.json_response({"error": {"message": "its words"}}, status=upstream, headers={"Retry-After": "7"})

    id = gateway.deploy()
    site.predictors.interceptors[id] = refuse
    response = gateway.http.post("/v1/completions", json={"model": id, "stream": True})
    assert (response.status_code, response.headers["retry-after"]) == (status, retry_after)
    assert cause in response.json()["error"]["message"]


def test_a_model_that_is_not_deployed_is_not_listed_and_its_error_names_its_status(gateway, deployed):
    parked = gateway.deploy(after_checks="park")
    response = gateway.http.post("/v1/chat/completions", json={"model": parked})
    assert (response.status_code, response.headers["x-should-retry"]) == (409, "false")
    assert f"{parked} is inactive" in response.json()["error"]["message"]
    listed = [model["id"] for model in gateway.client.request("GET", "/v1/models")["data"]]
    assert deployed in listed
    assert parked not in listed


BAD_BODIES = {
    "model: Field required": (400, b"{}"),
    "model: Input should be a valid string": (400, b'{"model": 7}'),
    "no model or alias nobody": (404, b'{"model": "nobody"}'),
    "no model or alias by that name": (404, b'{"model": "a.>"}'),
    "body: Field required": (400, b""),
    "body: must be an object": (400, b"[]"),
    "not JSON": (400, b'{"model":'),
    "surrogates": (400, rb'{"model": "\ud800"}'),
    "deeper than 32 levels": (400, b"[" * 20_000),
    "limit of 25000 JSON values": (413, json.dumps({"model": "a\\", "messages": [[]] * 12_500}).encode()),
    "25000 JSON values": (413, json.dumps(["\u2022", *[0] * 25_000], ensure_ascii=False).encode("utf-16")),
    "over the limit of 4194304 bytes": (413, b" " * (2**22 + 1)),
    "limit of 4194304": (413, [b" " * 2**20] * 5),
}


@pytest.mark.parametrize("cause", BAD_BODIES)
def test_a_bad_body_gets_a_4xx_in_openais_shape_that_names_the_cause(gateway, cause):
    status, body = BAD_BODIES[cause]
    response = gateway.http.post("/v1/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")
    assert cause in response.json()["error"]["message"]


@pytest.mark.parametrize("prompt", ['\\", [{' * 200_000, [7] * 2**17], ids=["punctuation", "tokens"])
def test_a_long_prompt_is_not_taken_for_too_many_values(site, gateway, deployed, prompt):
    gateway.client.request("POST", "/v1/completions", json={"model": deployed, "prompt": prompt})
    assert site.predictors.requests[-1][2]["prompt"] == prompt


def test_headers_that_never_end_are_refused(gateway):
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ".ljust(2**16 + 1, b"a"))
        assert connection.recv(100).startswith(b"HTTP/1.1 4")


def test_an_unknown_route_or_method_has_the_same_shape(gateway):
    assert gateway.http.post("/v1/embeddings", json={}).json()["error"]["code"] == "not_found"
    assert gateway.http.get("/submissions/").status_code == 404
    assert gateway.http.get("/v1/completions").json()["error"]["code"] == "method_not_allowed"
