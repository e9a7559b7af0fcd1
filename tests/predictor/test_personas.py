"""Persona chat and truncation, as a chat app uses them."""

import json

import openai
import pytest

from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard_gateway.conversations.transcript import Transcript
from tests.predictor.harness import HELLO, MEMORY_WITHOUT_TIES, WITHOUT_TIES

PERSONA = {"memory": "a kind cat", "chat_history": [{"sender": "user", "message": "hello you I"}], "max_tokens": 8}


def test_a_persona_streams_the_choices_that_it_gives_whole(predictor):
    # Greedy, as the engine's rounding, and so what a seed samples, depends on how the choices fall into batches.
    body = PERSONA | {"memory": MEMORY_WITHOUT_TIES, "max_tokens": 4, "n": 2, "temperature": 0, "user": "al"}
    whole = predictor.post("/chat", **body)
    lines = predictor.http.post("/chat", json=body | {"stream": True}).text.split("\n\n")
    *chunks, last = (json.loads(line.removeprefix("data: ")) for line in lines[:-3])
    assert lines[-2:] == ["data: [DONE]", ""] and len(chunks) > 2
    pieces = [piece for chunk in chunks for piece in chunk["choices"]]
    texts = ["".join(piece["model_output"] for piece in pieces if piece["index"] == index) for index in range(2)]
    assert texts == [choice["model_output"] for choice in whole["choices"]] == [whole["model_output"]] * 2
    sampled = predictor.post("/chat", **body | {"temperature": 1, "seed": 3, "max_tokens": 8})["choices"]
    assert sampled[0]["model_output"] != sampled[1]["model_output"]
    assert (last["model_input"], last["usage"], last["model"]) == (whole["model_input"], whole["usage"], "tiny_v1")


def test_every_kind_of_reply_has_the_id_that_the_gateway_gave(predictor):
    bodies = {
        "/chat": PERSONA,
        "/v1/chat/completions": {"messages": HELLO},
        "/v1/completions": {"prompt": "hello"},
        "/v1/responses": {"input": "hello"},
    }
    replies = [
        predictor.http.post(path, json=body | {"max_tokens": 1}, headers={REPLY_ID_HEADER: "abc"})
        for path, body in bodies.items()
    ]
    assert [reply.json()["id"] for reply in replies] == ["persona-abc", "chatcmpl-abc", "cmpl-abc", "resp_abc"]


def test_openais_routes_drop_history_only_when_asked_to(predictor):
    history = [*HELLO, {"role": "assistant", "content": "the dog " * 20}] * 200 + HELLO
    with pytest.raises(openai.BadRequestError, match="too long"):
        predictor.openai.chat.completions.create(model="any", messages=history, max_tokens=1)
    chat = predictor.post("/v1/chat/completions", messages=history, max_tokens=1, truncation="auto")
    response = predictor.post("/v1/responses", input=history, max_output_tokens=1, truncation="auto")
    assert 0 < chat["truncated_messages"] == response["truncated_messages"] < 400
    assert chat["usage"]["prompt_tokens"] == response["usage"]["input_tokens"]
    assert "truncated_messages" not in predictor.post(
        "/v1/chat/completions", messages=HELLO, max_tokens=1, truncation="auto"
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ["/chat", "/v1/chat/completions", "/v1/responses"])
def test_a_transcript_holds_what_the_model_read_and_wrote(predictor, path, stream):
    history = [*HELLO, {"role": "assistant", "content": "the dog " * 20}] * 60 + WITHOUT_TIES
    body = {"max_tokens": 4, "temperature": 0, "stream": stream} | {
        "/chat": {"memory": "a cat", "chat_history": [{"sender": m["role"], "message": m["content"]} for m in history]},
        "/v1/chat/completions": {"messages": history, "truncation": "auto", "n": 2},
        "/v1/responses": {"input": history, "truncation": "auto", "instructions": "be kind"},
    }[path]
    transcript = Transcript.of_exchange(json.dumps(body).encode(), predictor.http.post(path, json=body).content, None)
    assert 10 < len(transcript.prompt) < len(history)
    again = predictor.post("/v1/chat/completions", messages=transcript.prompt, max_tokens=4, temperature=0)
    assert transcript.replies == [again["choices"][0]["message"]["content"]] * body.get("n", 1)
    usage = predictor.post(path, **body | {"stream": False})["usage"]
    assert again["usage"]["prompt_tokens"] == usage.get("prompt_tokens", usage.get("input_tokens"))
