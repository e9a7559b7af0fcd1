"""The official client against a real predictor."""

import json
import socket

import httpx
import openai
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from tokenizers import Tokenizer

from modelyard._domain.serving import KEY_ID_HEADER
from modelyard._domain.usage import USAGE_COMMENT, USAGE_HEADER, UsageReport
from tests.predictor.harness import HELLO, KEY, WITHOUT_TIES, running
from tests.support.waiting import until

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of /v1/completions.

CHAT = "/v1/chat/completions"


def chat(predictor, **options):
    return predictor.openai.chat.completions.create(
        **{"model": "any", "messages": WITHOUT_TIES, "max_tokens": 8} | options
    )


def test_the_model_is_listed_with_its_limits(predictor):
    (model,) = predictor.openai.models.list()
    assert (model.id, model.max_model_len, model.max_input_tokens) == ("tiny_v1", 2048, 2047)


def test_usage_counts_the_prompt_once_and_every_choice(predictor, llama_artifact):
    rendered = "<|im_start|>user\nhello there<|im_end|>\n<|im_start|>assistant\n"
    tokens = Tokenizer.from_file(str(llama_artifact / "tokenizer.json")).encode(rendered).ids
    reply = chat(predictor, n=3, messages=HELLO)
    assert reply.model == "tiny_v1"
    assert [(c.index, len(c.message.content.split()), c.finish_reason) for c in reply.choices] == [
        (index, 8, "length") for index in range(3)
    ]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(tokens), 24)
    assert predictor.post("/tokenize", messages=HELLO)["tokens"] == tokens
    assert predictor.post("/tokenize", prompt=rendered)["count"] == len(tokens)


def test_a_stream_adds_up_to_the_whole_reply(predictor):
    whole = chat(predictor, n=2, temperature=0)
    options = {"n": 2, "temperature": 0, "max_completion_tokens": 8, "stream_options": {"include_usage": True}}
    with predictor.openai.chat.completions.stream(model="any", messages=WITHOUT_TIES, **options) as stream:
        chunks = sum(event.type == "chunk" for event in stream)
        streamed = stream.current_completion_snapshot
    assert chunks > 16
    assert [(c.message.role, c.message.content) for c in streamed.choices] == [
        ("assistant", c.message.content) for c in whole.choices
    ]
    assert streamed.usage == whole.usage


def test_replies_and_chunks_are_valid_as_the_official_types(predictor):
    request = {"messages": HELLO, "max_tokens": 3}
    ChatCompletion.model_validate(predictor.post(CHAT, **request), strict=True, extra="forbid")
    Completion.model_validate(predictor.post("/v1/completions", prompt="a", max_tokens=3), strict=True, extra="forbid")
    stream = predictor.http.post(CHAT, json=request | {"stream": True, "stream_options": {"include_usage": True}})
    *frames, _report, end = (frame.removeprefix("data: ") for frame in stream.text.strip().split("\n\n"))
    chunks = [ChatCompletionChunk.model_validate_json(frame, strict=True, extra="forbid") for frame in frames]
    assert (end, chunks[-1].choices, chunks[-1].usage.completion_tokens) == ("[DONE]", [], 3)
    assert {json.loads(frame)["usage"] for frame in frames[:-1]} == {None}


@pytest.mark.parametrize("path", [CHAT, "/v1/responses"])
def test_usage_is_always_reported_to_the_gateway(predictor, path):
    body = {"messages": HELLO, "max_tokens": 6, "n": 2} if path == CHAT else {"input": HELLO, "max_output_tokens": 6}
    whole, stream = (predictor.http.post(path, json=body | {"stream": streams}) for streams in (False, True))
    prompt, completion = [count for count in whole.json()["usage"].values() if isinstance(count, int)][:2]
    comment = stream.content.partition(USAGE_COMMENT)[2].partition(b"\n\n")[0]
    for report in map(UsageReport.parse, (whole.headers[USAGE_HEADER], comment)):
        assert report[:3] == (prompt, completion, 6) and report.writing_seconds > 0
    assert UsageReport.parse(stream.headers[USAGE_HEADER]) == UsageReport(prompt)


def test_a_stream_never_shows_part_of_a_stop_word(predictor):
    text = chat(predictor, temperature=0).choices[0].message.content
    stop = " ".join(text.split()[3:6])
    choices = [chunk.choices[0] for chunk in chat(predictor, temperature=0, stop=stop, stream=True)]
    assert "".join(choice.delta.content for choice in choices) == text[: text.index(stop)]
    assert choices[-1].finish_reason == "stop"


def test_completions_take_text_tokens_and_lists_of_either(predictor):
    # One token each: further on, a random model has near ties, which fall differently in batches of another size.
    def read(prompt):
        reply = predictor.openai.completions.create(model="any", prompt=prompt, max_tokens=1, temperature=0, n=2)
        assert [choice.index for choice in reply.choices] == list(range(len(reply.choices)))
        return [choice.text for choice in reply.choices], reply.usage.prompt_tokens

    tokens = predictor.post("/tokenize", prompt=" the dog")["tokens"]
    dog, river = read(" the dog"), read(" a river")
    assert dog == read(tokens) == read([tokens])
    assert dog[0] != river[0]
    assert read([" the dog", " a river"]) == (dog[0] + river[0], dog[1] + river[1])


def test_a_batch_may_have_more_prompts_than_the_engine_has_slots(predictor):
    prompts = [" the" * length for length in range(1, 21)]
    reply = predictor.openai.completions.create(model="any", prompt=prompts, max_tokens=1, echo=True)
    assert [choice.text.rpartition(" ")[0] for choice in reply.choices] == prompts
    with pytest.raises(openai.BadRequestError, match="at most 256"):
        predictor.openai.completions.create(model="any", prompt=prompts, n=13)
    with pytest.raises(openai.BadRequestError, match="over 2000000"):
        predictor.openai.completions.create(model="any", prompt=prompts, n=3, logprobs=20)


def test_tokens_turn_back_into_their_text(predictor):
    text = "<|im_start|>é dog"
    assert predictor.post("/detokenize", tokens=predictor.post("/tokenize", prompt=text)["tokens"]) == {"prompt": text}


def test_what_clients_send_by_habit_is_accepted(predictor):
    earlier = chat(predictor).choices[0].message.model_dump()
    messages = [{"role": "developer", "content": [{"type": "text", "text": "be kind"}]}, *HELLO, earlier, *HELLO]
    habits = {"tools": [], "user": "u", "logprobs": False, "stop": None, "n": None, "response_format": {"type": "text"}}
    habits |= {"store": False, "service_tier": "flex", "reasoning_effort": "low", "parallel_tool_calls": True}
    assert chat(predictor, stop="").usage.completion_tokens == 8
    assert chat(predictor, messages=messages, **habits).usage.completion_tokens == 8


def test_json_mode_gives_json(predictor):
    (brace,) = predictor.post("/tokenize", prompt="}")["tokens"]
    reply = chat(predictor, response_format={"type": "json_object"}, logit_bias={str(brace): 50}, max_tokens=50)
    assert json.loads(reply.choices[0].message.content) == {}


def test_each_choice_fits_a_schema_and_one_that_cannot_be_enforced_is_a_400(predictor):
    def asking(schema):
        return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}

    reply = chat(predictor, n=3, max_tokens=40, **asking({"enum": [["a", "é"], {"b": 1}]}))
    assert {choice.message.content for choice in reply.choices} <= {'["a", "é"]', '{"b": 1}'}
    with pytest.raises(openai.BadRequestError, match=r"response_format: .*uniqueItems"):
        chat(predictor, stream=True, **asking({"uniqueItems": True}))


def test_a_reply_without_a_limit_runs_to_the_end_of_the_context(predictor):
    reply = predictor.post("/v1/completions", prompt=" the" * 2040, ignore_eos=True)
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (2048, "length")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"functions": [{"name": "f"}]}, "functions: not supported"),
        ({"store": True}, "store: not supported"),
        ({"echo": True}, "echo: not supported"),
        ({"guided_regex": "a+"}, "guided_regex"),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools.0.type"),
        ({"tools": [{"function": {"name": "<|im_end|>"}}]}, "tools.0.function.name"),
        ({"tools": [{"function": {"name": "f"}}] * 2}, "same name"),
        ({"tool_choice": "required"}, "there are no tools"),
        ({"tools": [{"function": {"name": "f"}}], "tool_choice": {"function": {"name": "g"}}}, "g is not among"),
        ({"response_format": {"type": "json_schema", "json_schema": {}}}, "response_format.json_schema.schema"),
        ({"response_format": {"type": "json_object"}, "min_tokens": 2}, "min_tokens cannot go with"),
        ({"top_logprobs": 2}, "needs logprobs"),
        ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        ({"min_tokens": 9}, "min_tokens"),
        ({"stop_token_ids": [99999]}, "token 99999"),
        ({"continue_final_message": True, "add_generation_prompt": True}, "cannot go with"),
        ({"temprature": 1}, "temprature: unknown key"),
        ({"temperature": 9}, "temperature"),
        ({"chat_template_kwargs": {"messages": []}}, "cannot set messages"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 17}, "n:"),
        ({"stop": [""]}, "stop"),
        ({"best_of": 2}, "no reward model"),
        ({"n": 3, "best_of": 2}, "at least n"),
        ({"logit_bias": {"99999": 1}}, "token 99999"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "function", "content": "x"}]}, "role"),
        ({"messages": [{"role": "user"}]}, "content: required"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]}]}, "JSON"),
        ({"messages": [{"role": "assistant", "content": "", "function_call": {"name": "f"}}]}, "function_call"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text parts"),
        ({"messages": [{"role": "user", "content": " the" * 2048}]}, "input limit of 2047 tokens"),
        ({"max_tokens": 2040, "stream": True}, "context length is 2048"),
    ],
)
def test_what_cannot_be_honoured_is_a_400_that_names_the_cause(predictor, body, cause):
    with pytest.raises(openai.BadRequestError) as refused:
        chat(predictor, extra_body=body)
    assert cause in refused.value.body["message"]
    assert refused.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 5000, b'{"prompt": "\\ud800"}', b'{"prompt": ""}', b'{"prompt": [-1]}'],
    ids=range(8),
)
def test_a_malformed_body_is_a_400(predictor, body):
    response = predictor.http.post("/v1/completions", content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_an_oversized_body_is_a_413_with_or_without_a_length(predictor):
    for content in (b" " * 200_001, iter([b" " * 150_000] * 2)):
        response = predictor.http.post(CHAT, content=content)
        assert response.status_code == 413
        assert "200000 bytes" in response.json()["error"]["message"]


@pytest.mark.parametrize("authorization", [b"", b"Bearer wrong", b"Bearer \xe9", f"Basic {KEY}".encode()])
def test_only_health_and_metrics_answer_without_the_key(predictor, authorization):
    def status(method, path):
        return predictor.http.request(method, path, headers={"Authorization": authorization}).status_code

    assert {status("POST", path) for path in (CHAT, "/v1/completions", "/v1/responses", "/chat", "/tokenize")} == {401}
    assert [status("GET", path) for path in ("/v1/models", "/healthz", "/metrics")] == [401, 200, 200]


def test_hanging_up_on_a_stream_stops_the_generation(predictor):
    before = predictor.metric("tokens_total", kind="completion")
    with chat(predictor, n=16, max_tokens=2000, stream=True, extra_body={"ignore_eos": True}) as stream:
        next(stream)
    until(lambda: predictor.metric("open_requests") == 0)
    assert predictor.metric("tokens_total", kind="completion") - before < 16 * 2000

    (path,) = json.loads(predictor.engine().cmdline()[-1].partition("=")[2])
    with httpx.Client(transport=httpx.HTTPTransport(uds=path)) as engine:
        until(lambda: not any(slot["is_processing"] for slot in engine.get("http://engine/slots").json()))


def test_a_full_queue_says_429_to_whoever_filled_it_until_its_clients_hang_up(predictor):
    body = json.dumps({"messages": HELLO, "max_tokens": 1})
    request = f"POST {CHAT} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n\r\n"
    with predictor.engine_paused():
        clients = [socket.create_connection(("127.0.0.1", predictor.port)) for _ in range(8 + 64)]
        for client in clients:
            client.sendall((request + body).encode())
        until(lambda: predictor.metric("open_requests") == len(clients))
        with pytest.raises(openai.RateLimitError) as refused:
            chat(predictor)
        assert refused.value.response.headers["Retry-After"] == "1"
        assert predictor.http.get("/healthz").is_success
        assert predictor.http.post("/tokenize", json={"prompt": "a"}, headers={KEY_ID_HEADER: "another"}).is_success
        for client in clients:
            client.close()
        until(lambda: predictor.metric("open_requests") == 0)
    assert chat(predictor).usage.completion_tokens == 8


def test_the_submissions_parameters_are_defaults_that_a_request_may_change(llama_artifact, predictor):
    greedy = chat(predictor, temperature=0).choices[0].message.content
    stop = " ".join(greedy.split()[2:4])
    params = {"temperature": 0, "max_output_tokens": 6, "max_input_tokens": 60, "stopping_words": [stop]}
    with running(llama_artifact, {"generation_params": params}) as tuned:

        def text(**options):
            return tuned.post(CHAT, messages=WITHOUT_TIES, **options)["choices"][0]["message"]["content"]

        assert text() == greedy[: greedy.index(stop)]
        assert text(stop=[]).split() == text(ignore_eos=True).split() == greedy.split()[:6]
        assert text(stop=[], max_tokens=8) == greedy != text(stop=[], max_tokens=8, temperature=2, seed=1)
        with pytest.raises(openai.BadRequestError, match="input limit of 60 tokens"):
            chat(tuned, messages=HELLO * 9)
