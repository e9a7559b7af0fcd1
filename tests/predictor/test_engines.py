"""What every engine promises. Those that this machine lacks are skipped."""

import asyncio
import json
import math
import threading

import jsonschema
import pytest
import pytest_asyncio
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, RepetitionPenaltyLogitsProcessor

from modelyard import InvalidInput, Unavailable
from modelyard_predictor.engines.interface import Sampling
from modelyard_predictor.engines.watchdog import Watchdog
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.reference_check import MAX_DISTANCE, engine_distance, read_reference
from modelyard_predictor.replies.reply import Delta, Reply
from modelyard_predictor.structured.schema import ANY_OBJECT, enforceable
from tests.predictor.engines import ENGINES, IN_MODULE_LOOP, SCHEME, SLOTS, started_engine
from tests.predictor.harness import STORY, artifact_of
from tests.support.models import WORDS, edit_json, tiny_model
from tests.support.waiting import eventually

pytestmark = IN_MODULE_LOOP

# Each is named as an end token in one file only, and none in the GGUF, which has </s>. The model never picks them.
END_TOKENS = {"config.json": "X", "generation_config.json": "Y", "tokenizer_config.json": "<unk>"}


@pytest.fixture(scope="module")
def tokenizer(mistral_artifact):
    return Tokenizer.from_file(str(mistral_artifact / "tokenizer.json"))


@pytest.fixture(scope="module")
def prompt(tokenizer):
    return tokenizer.encode(STORY).ids


@pytest.fixture(scope="module")
def artifact(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    folder = artifact_of(tiny_model(folder / "source", "mistral"), folder, SCHEME)
    edit_json(folder / "config.json", eos_token_id=tokenizer.token_to_id("X"))
    edit_json(folder / "generation_config.json", eos_token_id=[tokenizer.token_to_id("Y")])
    edit_json(folder / "tokenizer_config.json", eos_token="<unk>")
    return Artifact(folder)


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=ENGINES)
async def engine(request, artifact):
    async with started_engine(request.param, artifact) as engine:
        yield engine


@pytest.fixture
def sample(engine, prompt):
    async def sample(max_tokens=12, n=1, tokens=prompt, **options) -> list[Reply]:
        replies = [Reply() for _ in range(n)]

        def collect(piece):
            assert replies[piece.choice].finish is None, "a piece came after the last one"
            replies[piece.choice].add(Delta(piece.choice, piece.text, "", piece.tokens, piece.finish, piece.logprobs))

        await engine.generate(tokens, Sampling(max_tokens, **options), n, collect)
        return replies

    return sample


@pytest.fixture(scope="module")
def model(artifact):
    return AutoModelForCausalLM.from_pretrained(artifact.folder, dtype=torch.float32)


@pytest.mark.parametrize(
    "penalties",
    [
        {},
        {"presence_penalty": 2.0},
        {"presence_penalty": -0.4},
        {"frequency_penalty": 0.7},
        {"repetition_penalty": 1.8},
        {"presence_penalty": 0.3, "frequency_penalty": 0.2, "repetition_penalty": 1.05},
    ],
    ids=str,
)
async def test_a_greedy_reply_is_what_the_weights_and_the_penalties_predict(sample, tokenizer, model, penalties):
    """OpenAI's penalties count all of the reply, and the repetition penalty the prompt too."""
    prompt, length = tokenizer.encode(" ".join(WORDS[::2] + WORDS[::6])).ids, 90
    replies = await sample(length, n=2, tokens=prompt, temperature=1.0, top_k=1, **penalties)
    sampling = Sampling(length, **penalties)
    for reply in replies:
        assert (reply.tokens, reply.finish) == (length, "length")
        tokens = torch.tensor([tokenizer.encode(tokenizer.decode(prompt) + reply.text).ids])
        for known, logits in enumerate(model(tokens).logits[0, len(prompt) - 1 : -1].detach(), len(prompt)):
            scores = RepetitionPenaltyLogitsProcessor(sampling.repetition_penalty)(tokens[:, :known], logits[None])[0]
            counts = tokens[0, len(prompt) : known].bincount(minlength=len(scores))
            scores -= sampling.frequency_penalty * counts + sampling.presence_penalty * (counts > 0)
            assert scores.max() - scores[tokens[0, known]] < 0.15, known


async def test_its_probabilities_are_those_of_the_reference(engine, artifact):
    assert await engine_distance(engine, read_reference(artifact).chats) < MAX_DISTANCE / 3


async def test_min_p_comes_before_top_p(sample, prompt, model, tokenizer):
    # Three tokens with 50%, 30% and 20%. Without the last, the first has over 60% by itself.
    logits, shares = model(torch.tensor([prompt])).logits[0, -1], {"▁cat": 0.5, "▁dog": 0.3, "▁bird": 0.2}
    ids = {tokenizer.token_to_id(word): share for word, share in shares.items()}
    bias = {token: 30 + math.log(share) - logits[token].item() for token, share in ids.items()}
    replies = await sample(1, n=16, temperature=1.0, min_p=0.5, top_p=0.56, logit_bias=bias, seed=1)
    assert {reply.text for reply in replies} == {" cat"}


async def test_more_choices_than_slots_are_all_different_and_all_counted(sample):
    replies = await sample(n=2 * SLOTS + 1, temperature=1.0, seed=5)
    assert len({reply.text for reply in replies}) == 2 * SLOTS + 1
    assert {(reply.tokens, len(reply.text.split()), reply.finish) for reply in replies} == {(12, 12, "length")}


async def test_choices_that_share_a_prefill_see_the_whole_prompt(sample):
    (alone,) = await sample(max_tokens=3)
    assert [reply.text for reply in await sample(max_tokens=3, n=3, temperature=1.0, top_k=1)] == [alone.text] * 3


async def test_a_seed_repeats_a_reply_and_no_seed_does_not(sample):
    first, again, other, free, free_again = [await sample(temperature=1.5, seed=s) for s in (-2, -2, 2**40, None, None)]
    assert first == again != other
    assert free != free_again


@pytest.mark.parametrize(
    "extreme",
    [
        {"seed": 2**63 - 1},
        {"seed": -(2**63)},
        {"top_k": 1_000_000},
        {"temperature": 0.01, "top_p": 1e-9, "repetition_penalty": 0.1},
        {"presence_penalty": -2.0, "frequency_penalty": -2.0, "repetition_penalty": 10.0},
    ],
    ids=str,
)
async def test_the_extremes_that_a_request_may_ask_for_are_served(sample, extreme):
    assert [reply.tokens for reply in await sample(3, n=2, **{"temperature": 1.0} | extreme)] == [3, 3]


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 1e-9}, {"min_p": 1.0}])
async def test_each_sampling_filter_applies(sample, narrowing):
    assert await sample(max_tokens=4, temperature=2.0, **narrowing) == await sample(max_tokens=4)


async def test_a_stop_word_that_spans_tokens_ends_the_reply_and_is_left_out(sample):
    (whole,) = await sample()
    words = whole.text.split()
    stop = f"{words[4][-1]} {words[5]}"
    (reply,) = await sample(stop=(*(f"never said {number}" for number in range(15)), stop))
    assert (reply.text, reply.finish) == (whole.text[: whole.text.index(stop)], "stop")
    assert reply.tokens <= 6


async def test_text_that_only_began_like_a_stop_word_is_not_lost(sample):
    (whole,) = await sample()
    assert await sample(stop=(" ".join(whole.text.split()[-2:]) + "!",)) == [whole]


@pytest.mark.parametrize("token", END_TOKENS.values())
async def test_every_end_token_ends_a_reply_unless_they_are_ignored(sample, tokenizer, token):
    bias = {tokenizer.token_to_id(token): 100.0}
    assert await sample(n=2, temperature=1.0, logit_bias=bias) == [Reply("", tokens=1, finish="stop")] * 2
    (reply,) = await sample(logit_bias=bias, ignore_eos=True)
    assert (reply.tokens, len(reply.text.split()), reply.finish) == (12, 12, "length")


async def test_a_token_that_only_looks_like_an_end_does_not_end_a_reply(sample):
    (reply,) = await sample(max_tokens=3, logit_bias={2: 100.0})
    assert (reply.tokens, reply.finish) == (3, "length")


@pytest.mark.parametrize("stop", [(), ("\x85!",)])
async def test_a_character_made_of_several_tokens_arrives_whole(sample, tokenizer, stop):
    bias = {tokenizer.token_to_id("<0xC2>"): 100.0, tokenizer.token_to_id("<0x85>"): 100.0}
    replies = await sample(
        max_tokens=2, n=16, temperature=2.0, presence_penalty=2.0, logit_bias=bias, seed=1, stop=stop
    )
    assert Reply("\x85", tokens=2, finish="length") in replies


async def test_a_reply_that_ends_inside_a_character_shows_it(sample, tokenizer):
    bias = {tokenizer.token_to_id("<0xC2>"): 100.0}
    assert await sample(max_tokens=1, logit_bias=bias) == [Reply("\ufffd", tokens=1, finish="length")]


async def test_bytes_that_make_no_character_do_not_fail_a_reply(sample, tokenizer):
    bias = {tokenizer.token_to_id(token): 100.0 for token in ("<0x41>", "<0x85>", "<0xE2>", "▁the")}
    replies = await sample(max_tokens=30, n=SLOTS, temperature=2.0, logit_bias=bias, seed=1)
    assert [(reply.tokens, reply.finish) for reply in replies] == [(30, "length")] * SLOTS


async def test_requests_that_each_fill_the_context_all_finish(engine, sample, prompt):
    more = 300 if engine.name == "llama.cpp" else 10  # More than one of its rounds.
    prompts = [[1, *[prompt[index]] * (engine.context_tokens - more - 1)] for index in range(1, 4)]
    results = await asyncio.gather(*(sample(max_tokens=more, tokens=tokens, ignore_eos=True) for tokens in prompts))
    assert [(len(each.text.split()), each.tokens, each.finish) for (each,) in results] == [(more, more, "length")] * 3


async def test_cancelled_requests_fall_silent_and_free_their_slots(engine, sample, prompt):
    pieces, begun = [], asyncio.Event()

    def note(piece):
        pieces.append(piece)
        begun.set()

    endless = Sampling(engine.context_tokens - len(prompt), temperature=1.0, ignore_eos=True)
    task = asyncio.create_task(engine.generate(prompt, endless, SLOTS, note))
    await begun.wait()
    task.cancel()
    await asyncio.wait([task])
    heard = len(pieces)
    assert len(await sample(n=SLOTS, temperature=1.0)) == SLOTS
    assert task.cancelled()
    assert len(pieces) == heard


async def test_generating_shows_as_activity(engine, sample):
    before = engine.activity().cpu_seconds

    async def has_worked():
        await sample()
        return engine.activity().cpu_seconds > before + 0.05

    assert await eventually(has_worked)
    assert not engine.activity().is_suspended


@pytest.mark.parametrize("engine", ["transformers"], indirect=True)
async def test_a_transformers_thread_that_is_stuck_is_a_hang(engine, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(engine, "_run", lambda *_: released.wait())
    try:
        with pytest.raises(Unavailable, match="transformers hangs"):
            await Watchdog(engine, hang_seconds=0.1).watch()
    finally:
        released.set()


async def test_json_mode_gives_json(sample, tokenizer):
    (reply,) = await sample(50, schema=ANY_OBJECT, logit_bias={tokenizer.token_to_id("<0x7D>"): 50.0})
    assert (json.loads(reply.text), reply.finish) == ({}, "stop")


@pytest.mark.parametrize("options", [{}, {"repetition_penalty": 3.0, "presence_penalty": 1.0, "top_logprobs": 0}])
async def test_a_schema_is_enforced_on_words_that_begin_with_a_space(sample, options):
    fields = {"the city": {"enum": ["New Paris", "a é"]}, "note": {"type": "string", "maxLength": 12}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    replies = await sample(200, n=3, temperature=1.0, seed=1, schema=enforceable({"": schema})[0], **options)
    for reply in replies:
        assert reply.finish == "stop"
        jsonschema.validate(json.loads(reply.text), schema)
    assert any(word in WORDS for reply in replies for word in json.loads(reply.text)["note"].split()[1:])


def assert_logprobs_are_the_models(model, before, entries, top):
    rows = model(torch.tensor([before + [entry.token for entry in entries]])).logits[0, len(before) - 1 :].detach()
    for entry, row in zip(entries, rows.log_softmax(-1), strict=False):
        assert entry.logprob == pytest.approx(row[entry.token].item(), rel=0.02, abs=0.1)
        assert list(entry.top.values()) == pytest.approx(row.topk(top).values.tolist(), abs=0.1)
        assert list(entry.top.values()) == pytest.approx(row[list(entry.top)].tolist(), abs=0.1)


@pytest.mark.parametrize(("favoured", "top"), [((), 3), ((), 0), (("<0xE2>", "<0x85>", "▁the"), 20)])
async def test_log_probabilities_are_the_models_before_any_sampling_option(
    sample, prompt, model, tokenizer, favoured, top
):
    bias = {tokenizer.token_to_id(token): 100.0 - 30 * (token == "▁the") for token in favoured}
    for reply in await sample(8, n=2, temperature=1.7, top_k=30, seed=1, logit_bias=bias, top_logprobs=top):
        assert len(reply.logprobs) == reply.tokens == 8
        assert_logprobs_are_the_models(model, prompt, reply.logprobs, top)


async def test_a_prompts_log_probabilities_are_the_models_or_the_refusal_names_an_engine(engine, model, tokenizer):
    tokens = tokenizer.encode(" ".join(WORDS * 3)).ids
    if engine.name == "llama.cpp":
        with pytest.raises(InvalidInput, match="transformers or vllm"):
            await engine.prompt_logprobs(tokens, 2)
        return
    for _ in ("new", "cached"):
        entries = await engine.prompt_logprobs(tokens, 2)
        assert [entry.token for entry in entries] == tokens[1:]
        assert_logprobs_are_the_models(model, tokens[:1], entries, 2)


@pytest.mark.parametrize("logprobs", [None, 0])
async def test_nothing_ends_a_reply_before_min_tokens(sample, tokenizer, logprobs):
    dog, options = tokenizer.token_to_id("▁dog"), {"min_tokens": 3, "top_logprobs": logprobs}
    for end, stop_tokens in ((tokenizer.token_to_id("X"), ()), (dog, {dog})):
        (reply,) = await sample(logit_bias={end: 100.0}, stop_tokens=frozenset(stop_tokens), **options)
        assert (len(reply.text.split()), "dog" in reply.text, reply.tokens, reply.finish) == (3, False, 4, "stop")
    (reply,) = await sample(logit_bias={dog: 100.0}, stop=(" dog",), **options)
    assert (reply.text, reply.finish) == (" dog" * 3, "stop")


async def test_a_stop_token_ends_a_reply_even_where_end_tokens_are_ignored(sample, tokenizer):
    dog = tokenizer.token_to_id("▁dog")
    replies = await sample(logit_bias={dog: 100.0}, stop_tokens=frozenset({dog}), ignore_eos=True)
    assert replies == [Reply("", tokens=1, finish="stop")]
