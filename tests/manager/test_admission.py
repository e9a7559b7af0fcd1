import asyncio
import json

import pytest

from modelyard._bus.envelope import SUBMIT_SUBJECT, Caller
from modelyard._domain.names import id_of, is_id, reward_prefix, service_name, twin_name
from modelyard._domain.submission import parse_submission
from modelyard_manager.ids import make_id, slug_of
from tests.support.yard import ADMIN, open_yard

ADA = Caller("ada", "developer")


@pytest.mark.parametrize(
    ("fields", "version", "expected"),
    [
        ({"model_repo": "acme/Mistral-dpo.2"}, 1, "acme-mistral-dpo-2_v1"),
        ({"model_repo": "/models/My Tune/"}, 2, "my-tune_v2"),
        ({"model_repo": "s3://bucket/runs/step-9/"}, 1, "step-9_v1"),
        ({"model_repo": "a/b", "model_name": "7B chat"}, 1, "m-7b-chat_v1"),
        ({"model_repo": "a/b", "model_name": "模型"}, 1, "model_v1"),
        ({"model_repo": "a/b", "model_name": "x-profiler"}, 1, "x-profiler_v1"),
        ({"model_repo": "HuggingFaceTB/SmolLM2-135M-Instruct"}, 100, "huggingfacetb-smollm2-135m_v100"),
    ],
)
def test_an_id_is_a_slug_and_a_version_and_can_be_read_back_from_its_names(fields, version, expected):
    submission_id = make_id(slug_of(parse_submission(fields)), version)
    assert submission_id == expected
    assert is_id(submission_id)
    assert {id_of(name(submission_id)) for name in (service_name, twin_name, reward_prefix)} == {expected}


async def test_two_managers_never_give_out_the_same_id(yard):
    await yard.start_manager()
    ids = await asyncio.gather(*(yard.submit() for _ in range(20)))
    assert sorted(ids) == sorted(f"acme-tiny_v{version}" for version in range(1, 21))


async def test_a_burst_gets_its_ids_and_is_announced_in_the_order_it_came(yard):
    for number in range(60):
        body = {"model_repo": "acme/tiny", "request_id": str(number)}
        await yard.bus.client.publish(SUBMIT_SUBJECT, json.dumps(body).encode())
    await yard.submit(model_name="last")
    accepted = await yard.events("modelyard.submission.accepted.*")
    order = [(event["submission_id"], event["request_id"]) for event in accepted[:60]]
    assert order == [(f"acme-tiny_v{number + 1}", str(number)) for number in range(60)]


async def test_resends_that_arrive_together_use_up_no_id(yard):
    assert set(await asyncio.gather(*(yard.submit(request_id="build-7") for _ in range(20)))) == {"acme-tiny_v1"}
    assert await yard.submit() == "acme-tiny_v2"


async def test_versions_go_on_after_a_restart(yard):
    for _ in range(5):
        await yard.submit()
    await yard.stop(yard.manager)
    await yard.start_manager()
    assert await yard.submit() == "acme-tiny_v6"


async def test_a_request_id_makes_resending_harmless_for_its_owner_only(yard):
    first = await yard.submit(request_id="build-7")
    assert await yard.submit(request_id="build-7", revision="main") == first
    assert await yard.submit(ADA, request_id="build-7") != first
    other_body = await yard.try_submit(request_id="build-7", revision="dev")
    assert other_body.code == "request_id_conflict"
    assert first in other_body.reasons[0]
    assert len(await yard.events(f"modelyard.submission.accepted.{first}")) == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\xff\x00 not json", "not JSON"),
        (b"", "not JSON"),
        (b'{"model_repo": "a/b", "model_name": "\\ud800"}', "not JSON"),
        (b"[1, 2]", "an object"),
        (b"[" * 5000, "nested deeper"),
        (b" " * 300_000, "over the limit"),
        (b"{}", "model_repo: Field required"),
        (b'{"model_repo": "a/b", "gates": {"max_kl": NaN}}', "gates.max_kl"),
        (b'{"model_repo": "a/b", "serving": {"class": "h100"}}', "choose from default"),
        (b'{"model_repo": "a/b", "serving": {"replicas": 2}}', "at most 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_is_rejected_with_its_cause_and_the_next_submission_works(yard, body, cause):
    answer = await yard.bus.ask(SUBMIT_SUBJECT, body, ADMIN, 60)
    [rejected] = await yard.events("modelyard.submission.rejected.*")
    assert cause in rejected["reasons"][0]
    assert answer.reasons == rejected["reasons"]
    assert await yard.submit() == "acme-tiny_v1"


async def test_all_errors_come_together_under_the_request_id(yard):
    body = {"request_id": "r1", "colour": "red", "quantization": {"scheme": "w3"}, "generation_params": {"best_of": 4}}
    await yard.bus.ask(SUBMIT_SUBJECT, json.dumps(body).encode(), ADMIN, 60)
    [rejected] = await yard.events("modelyard.submission.rejected.*")
    assert rejected["request_id"] == "r1"
    fields = {reason.partition(":")[0] for reason in rejected["reasons"]}
    assert fields == {"model_repo", "colour", "quantization.scheme", "generation_params"}


async def test_requests_that_cannot_be_read_or_name_nothing_are_rejected(yard):
    submission_id = await yard.submit()
    garbled = await yard.bus.ask(f"modelyard.teardown.requested.{submission_id}", b"{oops", ADMIN, 60)
    assert (garbled.code, (await yard.ask("nobody_v1", "teardown")).code) == ("not_json", "not_found")
    assert [event["code"] for event in await yard.events("modelyard.teardown.rejected.*")] == ["not_json", "not_found"]
    assert (await yard.bus.record(submission_id)).removal is None


async def test_a_developer_may_not_name_a_folder_or_operate_on_anothers_model(yard):
    assert (await yard.try_submit(ADA, model_repo="/etc")).code == "forbidden"
    assert (await yard.try_submit(ADA, reward_repo="./x/y")).code == "forbidden"
    own, other = await yard.submit(ADA), await yard.submit()
    assert [(await yard.ask(target, "teardown", ADA)).code for target in (other, own)] == ["forbidden", None]


async def test_the_quota_holds_across_managers_and_counts_redeploys(nats_server, tmp_path):
    async with open_yard(nats_server.url, tmp_path, developer_quota=2) as yard:
        await yard.start_manager()
        yard.start_workers()
        answers = await asyncio.gather(*(yard.try_submit(ADA) for _ in range(8)))
        assert [answer.code for answer in answers].count("quota_exceeded") == 6
        first = next(answer.submission_id for answer in answers if answer.code is None)
        await yard.settled(first, "deployed")
        await yard.ask(first, "deactivate", ADA)
        await yard.submit(ADA)
        assert (await yard.ask(first, "redeploy", ADA)).code == "quota_exceeded"


@pytest.mark.parametrize("text", ['"' * 125_000, "é" * 125_000], ids=["quotes", "accents"])
async def test_the_largest_submission_fits_the_bus_however_it_is_escaped(yard, text):
    submission = {"model_repo": "a/b", "quantization": {"scheme": "w4", "calibration_text": text}}
    answer = await yard.bus.ask(SUBMIT_SUBJECT, json.dumps(submission, ensure_ascii=False).encode(), ADMIN, 60)
    assert (await yard.bus.record(answer.submission_id)).submission.quantization.calibration_text == text


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"gates": {"min_family_friendly": True}}, "gates.min_family_friendly: cannot be true or false"),
        ({"serving": {"replicas": True}}, "serving.replicas: cannot be true or false"),
        ({"quantization": {"scheme": "none"}, "gates": {"max_kl": 0.01}}, "gates.max_kl: the scheme none"),
    ],
)
async def test_a_gate_or_number_that_cannot_mean_what_it_says_is_refused(yard, fields, reason):
    assert (await yard.try_submit(**fields)).reasons[0].startswith(reason)


async def test_the_record_tells_a_kl_gate_that_was_asked_for_from_the_default(yard):
    ids = [await yard.submit(gates=gates) for gates in ({}, {"max_kl": None}, {"max_kl": 0.25})]
    assert [(await yard.bus.record(id)).asks_for_kl for id in ids] == [False, False, True]


async def test_a_label_stays_as_it_was_typed(yard):
    answer = await yard.bus.ask(SUBMIT_SUBJECT, b'{"model_repo": "a/b", "labels": {"v": 1.10, "lr": 1e-5}}', Caller())
    assert (await yard.bus.record(answer.submission_id)).submission.labels == {"v": "1.10", "lr": "1e-5"}
