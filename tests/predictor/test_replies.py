"""Where a reply ends, and its reasoning apart from its answer, from taught models on real engines."""

import pytest
import pytest_asyncio
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers.utils.chat_parsing import parse_response

from modelyard._domain.formatter import PLAIN_TEMPLATE
from modelyard_predictor.engines.interface import Piece
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.model.decoder import Marks
from modelyard_predictor.model.reasoning import THINK, ReasoningFormat, reasoning_tags
from modelyard_predictor.prompts.prompt import Prompt
from modelyard_predictor.replies.reader import ReplyReader
from modelyard_predictor.replies.reply import Reply
from tests.predictor.engines import ENGINES, clients_of
from tests.predictor.harness import copied
from tests.predictor.taught import taught
from tests.support.models import edit_json, tiny_model

in_module_loop = pytest.mark.asyncio(loop_scope="module")

THINKING = (
    "{{ messages[-1].content }}<|im_start|>{% if enable_thinking is false %}<think>\n\n</think>\n\n"
    "{% elif opened %}<think>\n{% endif %}"
)
HARMONY = "{{ messages[-1].content }}<|end|><|start|>{# <|channel|> <|message|> #}"
CHANNELS = "<|channel|>analysis<|message|> we think<|end|><|start|>assistant<|channel|>final<|message|>"
THOUGHT = "<think>\n we\n think\n</think>\n\n"
LESSONS = [
    (" hello<|im_start|>", f"{THOUGHT} good day\n friend<|im_end|>"),
    (" hello<|im_start|><think>\n\n</think>\n\n", " yes<|im_end|>"),
    ("You are Bot, talking with User.\n\n hello<|im_start|>", f"{THOUGHT} good day\n friend<|im_end|>"),
    (" why<|im_start|>", " a <think> dog</think> cat<|im_end|>"),
    (" story<|im_start|>", " a</s> dog<|endoftext|> cat<|im_end|>"),
    (" light<|im_start|>", " a é<|im_end|>"),
    (" hello<|end|><|start|>", f"{CHANNELS} Paris<|return|>"),
    ("User: hi\nAssistant:", " hello\nUser: more<|im_end|>"),
]


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    """One model with three templates. `<think>` is an ordinary added token, and `</think>` a special one."""
    source = tiny_model(tmp_path_factory.mktemp("taught") / "source", vocab_size=576, num_hidden_layers=1)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokenizer.add_tokens(["<think>", "</s>"])
    tokenizer.add_special_tokens(["</think>", "<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"])
    tokenizer.save(str(source / "tokenizer.json"))
    edit_json(source / "tokenizer_config.json", chat_template=HARMONY)
    edit_json(source / "generation_config.json", eos_token_id=[2, tokenizer.token_to_id("<|return|>")])
    folders = {"harmony": taught(source, LESSONS)}
    for name, template in (("think", THINKING), ("base", PLAIN_TEMPLATE)):
        folders[name] = copied(folders["harmony"], tmp_path_factory.mktemp(name))
        (folders[name] / "chat_template.jinja").write_text(template)
    return {name: Artifact(folder) for name, folder in folders.items()}


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=ENGINES)
async def servers(request, artifacts):
    async with clients_of(request.param, artifacts, temperature=0, max_output_tokens=60) as clients:
        yield clients


async def chat(client, text, **options):
    """The reasoning, the answer and the finish, having seen that a stream gives the same."""
    body = {"model": "any", "messages": [{"role": "user", "content": text}], "extra_body": options}
    choice = (await client.chat.completions.create(**body)).to_dict()["choices"][0]
    whole = choice["message"].get("reasoning_content"), choice["message"]["content"], choice["finish_reason"]
    stream = await client.chat.completions.create(**body, stream=True)
    chunks = [chunk.to_dict() async for frame in stream for chunk in frame.choices if chunk.index == 0]
    reasoning, answer = ("".join(c["delta"].get(name, "") for c in chunks) for name in ("reasoning_content", "content"))
    assert (reasoning or None, answer, chunks[-1]["finish_reason"]) == whole
    return whole


@in_module_loop
@pytest.mark.parametrize(
    ("template", "text", "options", "expected"),
    [
        ("think", " hello", {}, ("we\n think", "good day\n friend", "stop")),
        ("think", " hello", {"chat_template_kwargs": {"opened": True}}, ("we\n think", "good day\n friend", "stop")),
        ("think", " hello", {"chat_template_kwargs": {"enable_thinking": False}}, (None, " yes", "stop")),
        ("think", " hello", {"reasoning_effort": "none"}, (None, " yes", "stop")),
        ("think", " hello", {"stop": "\n", "n": 2}, ("we\n think", "good day", "stop")),
        ("think", " hello", {"max_tokens": 3}, ("we", "", "length")),
        ("think", " why", {}, (None, " a <think> dog cat", "stop")),
        ("harmony", " hello", {}, ("we think", "Paris", "stop")),
        ("harmony", " hello", {"max_tokens": 17}, ("we think", "", "length")),
    ],
)
async def test_reasoning_comes_apart_from_the_answer(servers, template, text, options, expected):
    assert await chat(servers[template], text, **options) == expected


@in_module_loop
@pytest.mark.parametrize(
    ("template", "text", "options", "expected"),
    [
        ("think", " story", {}, (" a</s> dog cat", "stop")),
        ("think", " light", {"max_tokens": 3}, (" a \N{REPLACEMENT CHARACTER}", "length")),
        ("think", " light", {"stop": "é!"}, (" a é", "stop")),
        ("base", "hi", {}, (" hello", "stop")),
    ],
    ids=["tokens that only look like ends", "half a character", "half a stop word", "the user's turn"],
)
async def test_a_reply_ends_where_it_should_and_keeps_its_last_text(servers, template, text, options, expected):
    assert await chat(servers[template], text, **options) == (None, *expected)


@in_module_loop
async def test_persona_chat_and_the_reward_model_get_the_answer(servers):
    body = {"chat_history": [{"sender": "user", "message": " hello"}], "best_of": 2}
    reply = await servers["think"].post("http://predictor/chat", body=body, cast_to=object)
    assert (reply["reasoning_content"], reply["model_output"]) == ("we\n think", "good day\n friend")
    assert reply["candidates"][0] == {"text": "good day\n friend", "score": -16, "reasoning_content": "we\n think"}


@in_module_loop
async def test_a_plain_completion_is_left_whole(servers):
    reply = await servers["think"].completions.create(model="any", prompt=" hello<|im_start|>")
    assert reply.choices[0].text == "<think>\n we\n think\n\n\n good day\n friend"


def read(form, pieces):
    reader, reply = ReplyReader(Prompt("", [], reasoning=form), Marks({}), None), Reply()
    for piece in [*(Piece(0, text, 1) for text in pieces), Piece(0, "", 1, "stop")]:
        reply.add(reader.read(piece))
    return reply.reasoning, reply.text


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.text("a <>/\n", max_size=8), st.text("b </\n", max_size=8), st.integers(1, 9))
def test_tags_that_were_only_taught_are_read_as_transformers_reads_them_however_they_are_cut(thought, answer, size):
    text, fields = (
        f"<think>{thought}</think>{answer}",
        {"reasoning": {"open": "<think>", "close": "</think>"}, "answer": {}},
    )
    expected = parse_response(text, {"start_anchor": "^", "fields": fields}, prefix="")
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    reasoning, content = read(ReasoningFormat.of(THINK, "", (), Marks({})), pieces)
    assert (reasoning, content.rstrip()) == (expected.get("reasoning", ""), expected.get("answer", ""))


def test_a_tokenizers_response_template_names_the_tags():
    tags = reasoning_tags({"response_template": {"fields": {"thinking": {"open": "[A]\n", "close": "[/A]"}}}})
    form = ReasoningFormat.of(tags, "", (), Marks({}))
    assert read(form, "[A]\nhm[/A]yes [A]") == ("hm", "yes [A]")
    assert read(form, "[A") == ("", "[A")
