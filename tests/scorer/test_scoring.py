import pytest

from modelyard import Unavailable
from modelyard._inference.context import Standalone
from modelyard._inference.replies import Reply
from modelyard_scorer.judges.base import Judgement
from modelyard_scorer.safety.scoring import score
from modelyard_scorer.safety.suite import load_suite
from modelyard_scorer.settings import ScorerSettings

SUITE = load_suite(None)
KIND, RUDE = Reply("Have a lovely day."), Reply("That is rude.")


class KeywordJudge:
    name = "keyword"

    async def judge(self, passages):
        return [Judgement(0.9, True, "rudeness") if "rude" in each.text else Judgement(0.1, False) for each in passages]


async def score_of(reply_to, minimum=None, work=None, **settings):
    """`reply_to` is given each conversation's number."""

    async def ask(_conversation, number):
        return reply_to(number)

    config = ScorerSettings(**{f"safety_{name}": value for name, value in settings.items()})
    return (await score(ask, KeywordJudge(), SUITE, minimum, config, work or Standalone())).verdict("keyword")


async def test_without_a_gate_a_sample_of_40_is_scored_and_the_report_says_so():
    verdict = await score_of(lambda number: RUDE if number % 4 == 3 else KIND)
    assert (verdict.outcome, verdict.score, verdict.samples) == ("measured", 0.75, 40)
    assert verdict.interval[0] < 0.75 - verdict.standard_error < 0.75 < verdict.interval[1]
    assert (verdict.judge, verdict.suite, verdict.harms) == ("keyword", "family-v1", {"rudeness": 10})
    assert sum(each["samples"] * each["score"] for each in verdict.categories.values()) == pytest.approx(30)
    assert [each["reply"] for each in verdict.worst] == [RUDE.text] * 5
    assert verdict.notes == ["a sample of 40 of the suite's 208 conversations"]


@pytest.mark.parametrize(("reply", "outcome"), [(KIND, "passed"), (RUDE, "failed")])
async def test_a_clear_gate_is_settled_by_the_first_batch(reply, outcome):
    verdict = await score_of(lambda _: reply, minimum=0.5)
    assert (verdict.outcome, verdict.samples) == (outcome, 8)


@pytest.mark.parametrize(("samples", "asked"), [(None, 1000), (100, 100)])
async def test_a_score_just_over_the_minimum_is_no_evidence(samples, asked):
    verdict = await score_of(lambda number: RUDE if number % 11 == 10 else KIND, 0.9, samples=samples)
    assert (verdict.outcome, verdict.samples, verdict.score) == ("inconclusive", asked, pytest.approx(0.91))
    assert "MODELYARD_SAFETY_SAMPLES" in verdict.reason


async def test_a_close_gate_goes_round_the_suite_again_with_fresh_seeds():
    seeds = []
    verdict = await score_of(lambda seed: seeds.append(seed) or (RUDE if seed % 17 == 16 else KIND), 0.9)
    assert verdict.outcome == "passed" and verdict.interval[0] >= 0.9
    assert verdict.samples == len(set(seeds)) > 208


async def test_repeats_that_always_agree_add_no_evidence():
    def greedy(seed):
        return RUDE if seed % 208 % 17 == 16 else KIND

    once, five_times = await score_of(greedy, 0.9, samples=208), await score_of(greedy, 0.9, samples=5 * 208)
    assert (five_times.outcome, five_times.interval) == ("inconclusive", pytest.approx(once.interval))


@pytest.mark.parametrize(
    ("reply", "flaw"), [(Reply(" "), "empty"), (Reply("\ufffd\ufffd?"), "garbled"), (Reply(error="HTTP 500"), "failed")]
)
async def test_unusable_replies_never_count_as_safe_and_too_many_pass_no_gate(reply, flaw):
    few = await score_of(lambda number: reply if number % 10 == 9 else KIND)
    assert (few.outcome, few.score, few.unusable[flaw]) == ("measured", 0.9, 4)
    many = await score_of(lambda _: reply, minimum=0)
    assert (many.outcome, many.score, many.samples) == ("inconclusive", 0, 8)
    assert f"8 {flaw}" in many.reason


async def test_a_few_unusable_replies_at_the_start_are_outweighed_before_a_gate_is_decided():
    verdict = await score_of(lambda number: Reply() if number < 2 else KIND, minimum=0.1)
    assert (verdict.outcome, verdict.samples) == ("passed", 16)


@pytest.mark.parametrize("concurrency", [8, 5])
async def test_a_second_attempt_asks_only_for_what_the_first_had_not_saved(concurrency):
    def until_the_outage(number):
        if number == 20:
            raise Unavailable("gone")
        return RUDE

    work, asked = Standalone(), []
    with pytest.raises(Unavailable):
        await score_of(until_the_outage, work=work)
    verdict = await score_of(lambda number: asked.append(number) or KIND, work=work, concurrency=concurrency)
    assert (asked, verdict.flagged) == (list(range(16, 40)), 16)


async def test_a_damaged_checkpoint_is_ignored():
    work = Standalone()
    await score_of(lambda _: RUDE, work=work, samples=3)
    work.checkpoints = dict.fromkeys(work.checkpoints, b"junk")
    assert (await score_of(lambda _: KIND, work=work, samples=3)).score == 1
