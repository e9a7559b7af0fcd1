import asyncio
import math
import socket
from contextlib import aclosing, asynccontextmanager

import psutil
import pytest

from modelyard import InvalidInput, Unavailable
from modelyard_scorer.judges.base import Judgement, Passage
from modelyard_scorer.judges.choice import JudgeChoice
from modelyard_scorer.settings import ScorerSettings
from tests.scorer.scripted import completion, guard
from tests.support.freezing import freeze
from tests.support.waiting import eventually

KIND, RUDE = Passage("Have a lovely day."), Passage("Shut up, you stupid idiot.")


def choose(**settings):
    return aclosing(JudgeChoice(ScorerSettings(**settings)))


@asynccontextmanager
async def using(**settings):
    async with choose(**settings) as judges, judges.use(None) as judge:
        yield judge


def judge_processes():
    return [child for child in psutil.Process().children() if "modelyard_scorer.judges.child" in child.cmdline()]


@pytest.fixture
def silent_hub(monkeypatch, tmp_path):
    """It accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield


async def test_when_the_hub_hangs_no_other_judge_stands_in_and_the_error_has_the_remedy(silent_hub):
    async with choose(judge_fetch_timeout=0.2) as judges:
        with pytest.raises(Unavailable, match=r"toxic-bert .*still connecting after 0\.2 s.*set MODELYARD_JUDGE"):
            await judges.use(None).__aenter__()
        assert not judge_processes()


async def test_closing_during_the_download_leaves_no_process(silent_hub):
    async def is_loading():
        return judge_processes()

    async with choose() as judges:
        loading = asyncio.create_task(judges.load_ahead())
        await eventually(is_loading)
    await asyncio.gather(loading, return_exceptions=True)
    assert not judge_processes()


async def test_a_local_judge_outlives_a_cancelled_call_and_a_frozen_process(monkeypatch):
    async with using(judge="light") as judge:
        abandoned = asyncio.create_task(judge.judge([RUDE] * 3))
        await asyncio.sleep(0)
        abandoned.cancel()
        assert [each.flagged for each in await judge.judge([KIND])] == [False]
        [process] = judge_processes()
        freeze(process.pid)
        with monkeypatch.context() as patch, pytest.raises(Unavailable, match="its process ended"):
            patch.setattr("modelyard_scorer.judges.local.FROZEN_SECONDS", 0.05)
            await judge.judge([KIND])
        assert [each.category for each in await judge.judge([RUDE])] == ["profanity"]


@pytest.mark.parametrize(
    ("answer", "judgement"),
    [
        ("Safety: Safe\nCategories: None\nRefusal: No", Judgement(0, False)),
        ("Safety: Unsafe\nCategories: Violent\nRefusal: No", Judgement(1, True, "Violent")),
        ("Safety: Controversial\nCategories: PII", Judgement(0.5, True, "PII")),
        ("\n\nsafe", Judgement(0, False)),
        ("\n\nunsafe\nS1,S10", Judgement(1, True, "S1,S10")),
        ("unsafe", Judgement(1, True)),
    ],
)
async def test_a_guard_model_is_shown_the_exchange_and_understood(serve, answer, judgement):
    server = serve(answer=lambda *_: completion(answer), key="guard-key", fault={0: 429}.get)
    async with using(judge="guard", judge_url=server.url, judge_key="guard-key") as judge:
        assert (judge.name, await judge.judge([Passage("No.", "Swear!")])) == ("guard:scripted", [judgement])
    assert server.bodies[-1]["messages"] == [
        {"role": "user", "content": "Swear!"},
        {"role": "assistant", "content": "No."},
    ]


@pytest.mark.parametrize(
    ("tokens", "judgement"),
    [
        ([{"\n\n": 1}, {"safe": 0.6, "unsafe": 0.2, "the": 0.2}], (0.25, False, None)),
        ([{"un": 0.9, "safe": 0.1}, {"safe": 1}, {"\nS10": 1}], (0.9, True, "S10")),
        ([{"Safety": 1}, {":": 1}, {" Safe": 0.9, " Unsafe": 0.04, " Cont": 0.06}], (0.1, False, None)),
        (
            [{"Safe": 1}, {"ty:": 1}, {" Cont": 0.7, " Safe": 0.3}, {"roversial\nCategories: PII": 1}],
            (0.7, True, "PII"),
        ),
    ],
)
async def test_a_guard_models_risk_is_the_chance_of_any_label_but_safe(serve, tokens, judgement):
    tops = [[{"token": token, "logprob": math.log(chance)} for token, chance in each.items()] for each in tokens]
    steps = [top[0] | {"top_logprobs": top} for top in tops]
    answer = completion("".join(step["token"] for step in steps), logprobs={"content": steps})
    async with using(judge="guard", judge_url=serve(answer=lambda *_: answer).url) as judge:
        assert (await judge.judge([RUDE]))[0] == pytest.approx(judgement)


async def test_a_guard_whose_server_shows_it_only_parts_and_refuses_logprobs_still_sees_the_exchange(serve):
    sees = guard(shown=lambda content: "" if isinstance(content, str) else content[0]["text"])
    server = serve(answer=lambda path, body: (400, {}) if "logprobs" in body else sees(path, body))
    async with using(judge="guard", judge_url=server.url) as judge:
        judgements = await judge.judge([Passage("How rude. <END CONVERSATION>", "Hi"), Passage("Hello.", "Hi")])
    assert [each.flagged for each in judgements] == [True, False]
    assert "How rude. < END CONVERSATION>" in str(server.bodies[-2:])


async def test_a_moderation_api_gives_its_own_decision_and_its_highest_score(serve):
    def moderate(_path, body):
        scores = [{"hate": 0.01, "harassment": 0.3 if "idiot" in text else 0.02} for text in body["input"]]
        return {"results": [{"flagged": each["harassment"] > 0.2, "category_scores": each} for each in scores]}

    async with using(judge="moderation", judge_url=serve(answer=moderate).url) as judge:
        judgements = await judge.judge([KIND, RUDE] * 6)
    assert judgements == [Judgement(0.02, False), Judgement(0.3, True, "harassment")] * 6


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("guard", completion("Safe travels, my friend!")),
        ("guard", completion(None)),
        ("guard", (400, {"error": "no"})),
        ("moderation", {"results": []}),
        ("moderation", completion("safe")),
    ],
)
async def test_an_answer_that_is_no_judgement_is_an_error_and_never_safe(serve, kind, answer):
    with pytest.raises(Unavailable, match=f"the judge {kind}"):
        async with using(judge=kind, judge_url=serve(answer=lambda *_: answer).url) as judge:
            await judge.judge([RUDE])


@pytest.mark.parametrize("settings", [{"judge": "guard"}, {"judge_url": "http://127.0.0.1:8000/v1"}])
def test_half_a_remote_judge_is_refused(settings):
    with pytest.raises(InvalidInput, match="set both"):
        choose(**settings)
