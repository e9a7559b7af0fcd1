"""Tools, structured output, log probabilities and /v1/responses: the official client, a taught model, every engine."""

import json
from enum import StrEnum
from typing import Annotated, Literal

import openai
import pytest
import pytest_asyncio
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, Field, TypeAdapter

from modelyard_predictor.model.artifact import Artifact
from tests.predictor.engines import ENGINES, IN_MODULE_LOOP, clients_of
from tests.predictor.families import TEMPLATES, give_template, hermes, model_with_their_tokens
from tests.predictor.harness import copied
from tests.predictor.taught import taught

pytestmark = [*IN_MODULE_LOOP, pytest.mark.filterwarnings("ignore:deprecated")]

PLACES = {"type": "object", "properties": {"to": {"enum": ["Rome", "Oslo"]}}, "required": ["to"]}
GO = {"type": "function", "function": {"name": "go", "parameters": PLACES}}
UP = {"type": "function", "function": {"name": "up"}}
TO_ROME = ("go", {"to": "Rome"})
ROME = hermes("go", to="Rome")
ANALYSIS = "<|channel|>analysis<|message|> we think<|end|><|start|>assistant<|channel|>commentary"
# The tools' names, the messages and the family's letter, and then the reply.
LESSONS = {
    "goup one": f" yes\n{ROME}",
    "goup two": f"{ROME}\n{hermes('up')}",
    "goup city": hermes("go", to="Mars"),
    "goup why": "<tool_call>\n{no}\n</tool_call>",
    "goup hello": " good é",
    "goup one yesgo warm": " it is warm",
    " hello": " good é",
    " helloT": "<think>\n we think\n</think>\n\n good day",
    "goup oneT": f"<think>\n a <tool_call>\n</think>\n\n{ROME}",
    "goup oneX": "<tool_call>\n<function=go>\n<parameter=to>\nRome\n</parameter>\n</function>\n</tool_call>",
    "goup oneL": '<|python_tag|>{"name": "go", "parameters": {"to": "Rome"}}',
    "goup oneM": '[TOOL_CALLS] [{"name": "go", "arguments": {"to": "Rome"}}]',
    "goup oneN": '[TOOL_CALLS]go[ARGS]{"to": "Rome"}',
    "goup oneG": f'{ANALYSIS} to=functions.go <|constrain|>json<|message|>{{"to": "Rome"}}<|call|> a',
    "goup oneS": "[ARGS]go\nto: Rome<|end|>",
}


class Colour(StrEnum):
    red = "red"
    sky = "sky blue"


class Pet(BaseModel):
    kind: Literal["cat", "dog"]
    colour: Colour | None


class Home(BaseModel):
    name: str = Field(max_length=8)
    rooms: int = Field(ge=1, le=9)
    pets: list[Annotated[list[Pet], Field(min_length=1, max_length=2)]] = Field(min_length=1, max_length=2)


class Place(BaseModel):
    to: Literal["Rome", "Oslo"]


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    source = model_with_their_tokens(tmp_path_factory.mktemp("tools") / "source")
    artifact = taught(source, [(f"{prompt}<|im_start|>", f"{reply}<|im_end|>") for prompt, reply in LESSONS.items()])
    return {name: Artifact(give_template(copied(artifact, tmp_path_factory.mktemp("t")), name)) for name in TEMPLATES}


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=ENGINES)
async def clients(request, artifacts):
    async with clients_of(request.param, artifacts, temperature=0, max_output_tokens=600) as clients:
        yield clients


@pytest.fixture
def client(clients):
    return clients["hermes"]


def asking(text, **options):
    return {"model": "any", "messages": [{"role": "user", "content": text}]} | options


def calls_of(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]


async def chat(client, text, **options):
    """The text, the calls and the finish, having seen that a stream gives the same, and all in the official types."""
    request = asking(text, tools=[GO, UP]) | options
    whole = (await client.chat.completions.create(**request)).choices[0]
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    async for chunk in await client.chat.completions.create(**request, stream=True):
        ChatCompletionChunk.model_validate(chunk.to_dict(), strict=True)
        state.handle_chunk(chunk)
    results = [
        (choice.message.content or None, calls_of(choice.message), choice.finish_reason)
        for choice in (whole, state.current_completion_snapshot.choices[0])
    ]
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize("family", TEMPLATES)
async def test_each_familys_call_is_read(clients, family):
    assert await chat(clients[family], " one") == (" yes" if family == "hermes" else None, [TO_ROME], "tool_calls")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (" hello", {}, (" good é", [], "stop")),
        (" hello", {"stop": "é"}, (" good ", [], "stop")),
        (" hello", {"tool_choice": "none"}, (" good é", [], "stop")),
        (" two", {}, (None, [TO_ROME, ("up", {})], "tool_calls")),
        (" two", {"stop": '"', "n": 2}, (None, [TO_ROME, ("up", {})], "tool_calls")),
        (" two", {"parallel_tool_calls": False}, (None, [TO_ROME], "tool_calls")),
        (" two", {"temperature": 0.02, "extra_body": {"best_of": 2}}, (None, [TO_ROME, ("up", {})], "tool_calls")),
        (" city", {}, (None, [("go", {"to": "Mars"})], "tool_calls")),
        (" why", {}, ("<tool_call>\n{no}\n</tool_call>", [], "stop")),
        (" two", {"max_tokens": 5}, ('<tool_call>\n{"n', [], "length")),
    ],
)
async def test_a_model_that_may_choose_answers_or_calls(client, text, options, expected):
    assert await chat(client, text, **options) == expected


async def test_a_result_goes_back_to_the_model(client):
    request = asking(" one", tools=[GO, UP])
    reply = await client.chat.completions.create(**request)
    ChatCompletion.model_validate(reply.to_dict(), strict=True, extra="forbid")
    message = reply.choices[0].message
    request["messages"] += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": " warm"}]
    assert (await client.chat.completions.create(**request)).choices[0].message.content == " it is warm"


def allowing(mode, name):
    tools = [{"type": "function", "function": {"name": name}}]
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}


@pytest.mark.parametrize(
    ("family", "choice", "names"),
    [
        ("hermes", "required", {"go", "up"}),
        ("hermes", allowing("required", "up"), {"up"}),
        *((family, {"type": "function", "function": {"name": "go"}}, {"go"}) for family in TEMPLATES),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
async def test_a_call_that_is_required_comes_and_fits_whatever_the_model_would_say(clients, family, choice, names):
    request = asking(" hello" if family == "hermes" else " one", tools=[GO, UP], tool_choice=choice)
    (reply,) = (await clients[family].chat.completions.create(**request, parallel_tool_calls=False)).choices
    ((name, arguments),) = calls_of(reply.message)
    assert (reply.message.content, reply.finish_reason, name in names) == (None, "tool_calls", True)
    assert arguments in ([{}] if name == "up" else [{"to": "Rome"}, {"to": "Oslo"}])
    assert hasattr(reply.message, "reasoning_content") == (family in ("thinking", "gpt-oss"))


async def test_required_calls_may_be_parallel_and_their_arguments_stream_as_they_come(client):
    assert await chat(client, " two", tool_choice="required") == (None, [TO_ROME, ("up", {})], "tool_calls")
    stream = await client.chat.completions.create(**asking(" two", tools=[GO, UP], tool_choice="required"), stream=True)
    chunks = [chunk.choices[0].delta.tool_calls or [] async for chunk in stream]
    assert all(len({call.index for call in calls}) == len(calls) for calls in chunks)
    deltas = [call for calls in chunks for call in calls if call.index == 0]
    assert [bool(delta.id) for delta in deltas] == [True] + [False] * (len(deltas) - 1)
    assert len(deltas) > 5


async def test_a_strict_tools_arguments_fit_even_where_the_model_chose_to_call_it(client):
    tools = [openai.pydantic_function_tool(Place, name="go"), openai.pydantic_function_tool(Pet, name="up")]
    (call,) = (await client.chat.completions.parse(**asking(" city", tools=tools))).choices[0].message.tool_calls
    assert isinstance(call.function.parsed_arguments, Place)


async def test_replies_fit_a_schema_as_pydantic_writes_it(client):
    request = asking(" hello", response_format=Home, temperature=2, seed=1)
    homes = [choice.message.parsed for choice in (await client.chat.completions.parse(**request, n=5)).choices]
    async with client.chat.completions.stream(**request) as stream:
        homes.append((await stream.get_final_completion()).choices[0].message.parsed)
    assert len({home.model_dump_json() for home in homes}) > 3


async def test_a_schema_that_allows_other_keys_gets_none(client):
    form = {"type": "json_schema", "json_schema": {"name": "place", "schema": Place.model_json_schema()}}
    comma = (await client.post("http://predictor/tokenize", body={"prompt": ","}, cast_to=object))["tokens"][0]
    reply = await client.chat.completions.create(**asking(" hello", response_format=form, logit_bias={comma: 100}))
    assert json.loads(reply.choices[0].message.content).keys() == {"to"}


async def test_a_model_that_reasons_does_so_before_its_structured_answer(clients):
    reply = await clients["thinking"].chat.completions.parse(**asking(" hello", response_format=Place))
    assert (reply.choices[0].message.reasoning_content, type(reply.choices[0].message.parsed)) == ("we think", Place)


async def test_with_tools_and_a_schema_a_reply_is_calls_or_fits_the_schema(client):
    form = {"type": "json_schema", "json_schema": {"name": "place", "schema": {"const": {"to": "Oslo"}}}}
    assert await chat(client, " two", response_format=form) == (None, [TO_ROME, ("up", {})], "tool_calls")
    reply = await client.chat.completions.create(**asking(" hello", tools=[GO, UP], response_format=form))
    assert json.loads(reply.choices[0].message.content) == {"to": "Oslo"}


@pytest.mark.parametrize("tools", [[], [GO, UP]], ids=["plain", "with tools"])
async def test_a_chats_log_probabilities_spell_its_text(client, tools):
    request = asking(" hello", logprobs=True, top_logprobs=2, tools=tools)
    entries = (await client.chat.completions.create(**request)).choices[0].logprobs.content
    assert [entry.token for entry in entries] == [" good", " ", "bytes:\\xc3", "bytes:\\xa9"]
    assert bytes(byte for entry in entries for byte in entry.bytes).decode() == " good é"
    for entry in entries:
        first, second = entry.top_logprobs
        assert (first.token, first.logprob) == (entry.token, entry.logprob)
        assert second.logprob < first.logprob <= 0
    stream = await client.chat.completions.create(**request, stream=True)
    streamed = [entry.bytes async for chunk in stream for entry in chunk.choices[0].logprobs.content]
    assert streamed == [entry.bytes for entry in entries]


async def test_echo_scores_a_prompt_as_lm_eval_reads_it(clients, client, request):
    prompt = " hello<|im_start|> good é"
    asked = {"model": "any", "prompt": [prompt, " a dog"], "echo": True, "logprobs": 1}
    if "llama" in request.node.name:
        with pytest.raises(openai.BadRequestError, match="transformers or vllm"):
            await client.completions.create(**asked, stream=True)
        return
    choice, _ = (await client.completions.create(**asked, max_tokens=1)).choices
    scores = choice.logprobs
    assert (choice.text, scores.tokens[-1], scores.text_offset) == (prompt, "<|im_end|>", [0, 6, 18, 23, 24, 24, 25])
    assert (scores.token_logprobs[0], scores.top_logprobs[0]) == (None, None)
    assert scores.token_logprobs[2:] == [max(top.values()) for top in scores.top_logprobs[2:]]
    _, other = (await client.completions.create(**asked, max_tokens=0)).choices
    assert (other.text, other.logprobs.tokens, other.finish_reason) == (" a dog", [" a", " dog"], "length")


async def respond(client, text, **options):
    """The response, having seen that a stream ends with the same output, and all in the official types."""
    request = {"model": "any", "input": text, "store": False} | options
    whole = await client.responses.create(**request)
    Response.model_validate(whole.to_dict(), strict=True)
    events = [event.to_dict() async for event in await client.responses.create(**request, stream=True)]
    TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert (events[0]["type"], events[-1]["type"]) == ("response.created", f"response.{whole.status}")
    assert [item["type"] for item in events[-1]["response"]["output"]] == [item.type for item in whole.output]
    assert (
        "".join(each["delta"] for each in events if each["type"] == "response.output_text.delta") == whole.output_text
    )
    return whole


async def test_a_response_has_text_reasoning_and_its_status(clients, client):
    response = await respond(client, " hello")
    assert (response.output_text, response.status, response.usage.output_tokens) == (" good é", "completed", 5)
    response = await respond(
        client, [{"role": "user", "content": [{"type": "input_text", "text": " hello"}]}], max_output_tokens=1
    )
    assert (response.output_text, response.incomplete_details.reason) == (" good", "max_output_tokens")
    response = await respond(clients["thinking"], "", instructions=" hello")
    assert (response.output[0].content[0].text, response.output_text) == ("we think", "good day")
    assert response.usage.output_tokens_details.reasoning_tokens == 4


async def test_a_response_calls_tools_and_takes_their_results(client):
    tools = [{"type": "function", "strict": False, "parameters": None} | tool["function"] for tool in (GO, UP)]
    response = await respond(client, " one", tools=tools)
    message, call = response.output
    assert (message.content[0].text, call.name, json.loads(call.arguments)) == (" yes", *TO_ROME)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": " warm"}
    history = [{"role": "user", "content": " one"}, *response.output, result]
    assert (await respond(client, history, tools=tools)).output_text == " it is warm"
    forced = {"model": "any", "input": " hello", "tools": tools, "tool_choice": {"type": "function", "name": "up"}}
    async with client.responses.stream(**forced) as stream:
        (call,) = (await stream.get_final_response()).output
    assert (call.name, json.loads(call.arguments)) == ("up", {})


async def test_a_response_fits_a_schema_and_stores_nothing(client):
    assert isinstance((await client.responses.parse(model="any", input=" hello", text_format=Home)).output_parsed, Home)
    for field, value in (("previous_response_id", "resp_1"), ("store", True), ("tools", [{"type": "web_search"}])):
        with pytest.raises(openai.BadRequestError, match=field):
            await client.responses.create(model="any", input=" hello", **{field: value})
