"""What every engine promises. Those that this machine lacks are skipped."""

import asyncio
import json
import os
import shutil
import threading
from contextlib import closing

import pytest
import pytest_asyncio
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from modelyard import InvalidInput, Unavailable
from modelyard_predictor.engines import vllm
from modelyard_predictor.engines.interface import EngineSetup, Sampling
from modelyard_predictor.engines.selection import start_engine
from modelyard_predictor.engines.watchdog import Watchdog
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.predictor import Reply
from modelyard_predictor.settings import PredictorSettings
from tests.predictor.harness import STORY, copied, spec_of
from tests.support.models import edit_json
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

LLAMA_SERVER = os.environ.get("MODELYARD_TEST_LLAMA_SERVER") or shutil.which("llama-server")
ENGINES = [
    "llama.cpp",
    pytest.param("llama-server", marks=pytest.mark.skipif(not LLAMA_SERVER, reason="llama-server is not on PATH")),
    "transformers",
    pytest.param("vllm", marks=pytest.mark.skipif(not vllm.is_usable(), reason="there is no GPU with vLLM")),
]
SLOTS = 4
# Each is named as an end token in one file only, and none in the GGUF. The model never picks them by itself.
END_TOKENS = {"config.json": "X", "generation_config.json": "Y", "tokenizer_config.json": "<unk>"}


@pytest.fixture(scope="module")
def tokenizer(mistral_artifact):
    return Tokenizer.from_file(str(mistral_artifact / "tokenizer.json"))


@pytest.fixture(scope="module")
def prompt(tokenizer):
    return tokenizer.encode(STORY).ids


@pytest.fixture(scope="module")
def artifact(mistral_artifact, tokenizer, tmp_path_factory):
    folder = copied(mistral_artifact, tmp_path_factory.mktemp("engines"))
    edit_json(folder / "config.json", eos_token_id=tokenizer.token_to_id("X"))
    edit_json(folder / "generation_config.json", eos_token_id=[2, tokenizer.token_to_id("Y")])
    edit_json(folder / "tokenizer_config.json", eos_token="<unk>")
    return Artifact(folder)


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=ENGINES)
async def engine(request, artifact):
    program = LLAMA_SERVER if request.param == "llama-server" else None
    spec = spec_of(engine="llama.cpp" if program else request.param, slots=SLOTS)
    settings = PredictorSettings(llama_server=program, engine_threads=1, kv_cache_mib=1)
    with closing(start_engine(EngineSetup(artifact, spec, settings))) as engine:
        await engine.ready()
        yield engine


@pytest.fixture
def sample(engine, prompt):
    async def sample(max_tokens=12, n=1, tokens=prompt, **options) -> list[Reply]:
        replies = [Reply() for _ in range(n)]

        def collect(piece):
            assert replies[piece.choice].finish is None, "a piece came after the last one"
            replies[piece.choice].add(piece)

        await engine.generate(tokens, Sampling(max_tokens, **options), n, collect)
        return replies

    return sample


async def test_a_greedy_reply_is_what_the_weights_predict(sample, prompt, tokenizer, artifact):
    (reply,) = await sample()
    tokens = tokenizer.encode(tokenizer.decode(prompt) + reply.text).ids
    model = AutoModelForCausalLM.from_pretrained(artifact.folder, dtype=torch.float32)
    logits = model(torch.tensor([tokens])).logits[0, len(prompt) - 1 : -1]
    chosen = logits[range(12), tokens[len(prompt) :]]
    assert (reply.tokens, reply.finish) == (12, "length")
    assert (logits.max(-1).values - chosen).max() < 0.1


async def test_more_choices_than_slots_are_all_different_and_all_counted(sample):
    replies = await sample(n=2 * SLOTS + 1, temperature=1.0, seed=5)
    assert len({reply.text for reply in replies}) == 2 * SLOTS + 1
    assert {(reply.tokens, len(reply.text.split()), reply.finish) for reply in replies} == {(12, 12, "length")}


async def test_choices_that_share_a_prefill_see_the_whole_prompt(sample):
    (alone,) = await sample(max_tokens=3)
    assert [reply.text for reply in await sample(max_tokens=3, n=3, temperature=1.0, top_k=1)] == [alone.text] * 3


async def test_a_seed_repeats_a_reply_and_no_seed_does_not(sample):
    first, again, other, free, free_again = [await sample(temperature=1.5, seed=s) for s in (-1, -1, 2**40, None, None)]
    assert first == again != other
    assert free != free_again


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 1e-9}, {"min_p": 1.0}])
async def test_each_sampling_filter_applies(sample, narrowing):
    assert await sample(max_tokens=4, temperature=2.0, **narrowing) == await sample(max_tokens=4)


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
async def test_a_penalty_lessens_repetition(sample, penalty):
    (plain,), (penalized,) = await sample(max_tokens=60), await sample(max_tokens=60, **{penalty: 2.0})
    assert len(set(penalized.text.split())) > len(set(plain.text.split()))


async def test_a_stop_word_that_spans_tokens_ends_the_reply_and_is_left_out(sample):
    (whole,) = await sample()
    words = whole.text.split()
    stop = f"{words[4][-1]} {words[5]}"
    (reply,) = await sample(stop=("never said", stop))
    assert (reply.text, reply.finish) == (whole.text[: whole.text.index(stop)], "stop")
    assert reply.tokens <= 6


async def test_text_that_only_began_like_a_stop_word_is_not_lost(sample):
    (whole,) = await sample()
    assert await sample(stop=(" ".join(whole.text.split()[-2:]) + "!",)) == [whole]


@pytest.mark.parametrize("token", ["</s>", *END_TOKENS.values()])
async def test_every_end_token_ends_a_reply_unless_they_are_ignored(sample, tokenizer, token):
    bias = {tokenizer.token_to_id(token): 100.0}
    assert await sample(n=2, temperature=1.0, logit_bias=bias) == [Reply("", 1, "stop")] * 2
    (reply,) = await sample(logit_bias=bias, ignore_eos=True)
    assert (reply.tokens, reply.finish) == (12, "length")


async def test_a_character_made_of_several_tokens_arrives_whole(sample, tokenizer):
    bias = {tokenizer.token_to_id("<0xC2>"): 100.0, tokenizer.token_to_id("<0x85>"): 100.0}
    replies = await sample(max_tokens=2, n=16, temperature=2.0, presence_penalty=2.0, logit_bias=bias, seed=1)
    assert Reply("\x85", 2, "length") in replies


async def test_bytes_that_make_no_character_do_not_fail_a_reply(sample, tokenizer):
    bias = {tokenizer.token_to_id(token): 100.0 for token in ("<0x41>", "<0x85>", "<0xE2>", "▁the")}
    replies = await sample(max_tokens=30, n=SLOTS, temperature=2.0, logit_bias=bias, seed=1)
    assert [(reply.tokens, reply.finish) for reply in replies] == [(30, "length")] * SLOTS


async def test_requests_that_each_fill_the_context_all_finish(engine, sample, prompt):
    length = engine.context_tokens - 300
    prompts = [[1, *[prompt[index]] * (length - 1)] for index in range(1, 4)]
    results = await asyncio.gather(*(sample(max_tokens=300, tokens=tokens, ignore_eos=True) for tokens in prompts))
    assert [(len(reply.text.split()), reply.tokens, reply.finish) for (reply,) in results] == [(300, 300, "length")] * 3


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


async def test_json_mode_gives_json_or_is_refused(engine, sample, tokenizer):
    options = {"max_tokens": 50, "json_object": True, "logit_bias": {tokenizer.token_to_id("<0x7D>"): 50.0}}
    if engine.name == "transformers":
        with pytest.raises(InvalidInput, match="response_format"):
            await sample(**options)
    else:
        (reply,) = await sample(**options)
        assert (json.loads(reply.text), reply.finish) == ({}, "stop")
