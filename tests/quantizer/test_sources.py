import shutil

import pytest

from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard_quantizer.intake.checkpoint import inspect_checkpoint
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from tests.quantizer.hub import COMMIT, SIGNATURE, FakeHub
from tests.support.models import edit_json, write_json


@pytest.fixture
def repo(hub, llama):
    hub.repos["acme/tiny"] = llama
    return "acme/tiny"


def test_only_what_is_needed_is_fetched_with_byte_progress_and_the_revision_is_pinned(hub, repo, llama, quantize):
    (llama / "checkpoint-5").mkdir()
    for name in ("pytorch_model.bin", "consolidated.safetensors", "vocab.json", "checkpoint-5/model.safetensors"):
        (llama / name).write_text("not wanted")
    reports = []
    built = quantize(repo, report=lambda *report: reports.append(report))
    assert built.artifact.revision == COMMIT
    assert built.weights == quantize(llama).weights
    needed = {"config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    assert sorted(hub.downloads) == sorted(needed)
    size = (llama / "model.safetensors").stat().st_size
    assert ("download", size, size, "bytes") in reports


def test_a_subfolder_of_a_hub_repo_works(hub, llama, quantize):
    hub.repos["acme/many"] = shutil.copytree(llama, llama.parent / "many/v2").parent
    assert quantize("acme/many", fields={"subfolder": "v2"}).weights == quantize(llama).weights


def test_a_cached_pinned_commit_needs_no_hub(hub, repo, quantize, tmp_path):
    expected = quantize(repo).weights
    hub.requests.clear()
    hub.outage = 503
    assert quantize(repo, fields={"revision": COMMIT}).weights == expected
    assert hub.requests == []
    shutil.rmtree(tmp_path / "hub-cache/models--acme--tiny/trees")  # As a cache that transformers filled.
    assert quantize(repo, fields={"revision": COMMIT}).weights == expected


def test_an_outage_or_a_refusal_is_not_answered_with_the_branchs_earlier_commit(hub, repo, quantize, refusal):
    assert quantize(repo).artifact.notes == []
    for hub.outage, code in ((429, "hub_rate_limited"), (503, "hub_unavailable")):
        assert refusal(repo, Unavailable).code == code
    hub.outage, hub.token = None, "hf_now_private"
    assert refusal(repo).code == "repo_not_found"


def test_a_rate_limit_that_names_its_end_is_waited_out(hub, repo, quantize):
    hub.surprises = [(429, b"", {"RateLimit": '"api";r=0;t=0'})]
    assert quantize(repo).artifact.revision == COMMIT


def test_offline_mode_uses_only_the_cache(hub, repo, quantize, refusal, monkeypatch):
    quantize(repo)
    hub.requests.clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert f"as last seen, at {COMMIT}" in quantize(repo).notes
    assert "HF_HUB_OFFLINE" in refusal("acme/other", Unavailable).message
    assert hub.requests == []


def test_a_token_that_the_hub_does_not_take_is_named_and_not_shown(hub, repo, refusal, monkeypatch):
    hub.surprises = [(401, b"", {"X-Error-Message": "Invalid credentials in Authorization header"})]
    for token in ("hf_expired", "\u201chf_pasted\u201d"):
        monkeypatch.setenv("HF_TOKEN", token)
        error = refusal(repo)
        assert (error.code, "hf_" in error.message) == ("bad_token", False)


def test_a_page_in_place_of_the_hubs_answer_is_an_outage(hub, repo, refusal):
    hub.surprises = [(200, b"<html>Sign in to the Wi-Fi</html>", {})]
    assert refusal(repo, Unavailable).code == "hub_unavailable"


def test_an_expired_signed_url_may_be_retried_and_is_never_shown(hub, repo, refusal, caplog):
    with FakeHub() as files:
        hub.file_server, files.surprises, files.outage = files.url, [(408, b"", {})], 403
        error = refusal(repo, Unavailable)
    assert "model.safetensors" in caplog.text
    assert SIGNATURE not in caplog.text + error.message


def test_a_private_repo_takes_hf_token(hub, repo, quantize, refusal, monkeypatch):
    hub.token = "hf_secret_value"
    assert "HF_TOKEN" in refusal(repo).message
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert quantize(repo).artifact.scheme == "w8"


@pytest.fixture
def as_developer(tmp_path):
    """The checkpoint as a developer's submission gets it, or the error."""

    def inspect(location, revision="main", **settings):
        try:
            return inspect_checkpoint(Sources(QuantizerSettings(**settings), tmp_path, False), location, revision)
        except (InvalidInput, Unavailable) as error:
            return error

    return inspect


@pytest.mark.parametrize(("gated", "code"), [(False, "repo_not_found"), (True, "repo_gated")])
def test_a_developer_gets_neither_the_token_nor_what_it_fetched(
    hub, repo, quantize, as_developer, tmp_path, monkeypatch, gated, code
):
    hub.token, hub.gated = "hf_secret_value", gated
    (tmp_path / "no-token").write_text(hub.token)
    assert as_developer(repo).code == code
    quantize(repo)
    hub.authorized.clear()
    for revision in ("main", COMMIT):
        error = as_developer(repo, revision, allowed_private_repos=["acme/tiny-*"])
        assert (error.code, "allowed_private_repos" in error.message) == (code, True)
    assert hub.authorized == []
    assert as_developer(repo, allowed_private_repos=["ACME/*"]).revision == COMMIT
    hub.outage = 503
    assert as_developer(repo, COMMIT).code == "hub_unavailable"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert as_developer(repo).code == "hub_unavailable"


def test_a_public_adapter_does_not_open_its_private_base(hub, repo, as_developer, tmp_path, monkeypatch):
    hub.token, hub.private = "hf_secret_value", {repo}
    monkeypatch.setenv("HF_TOKEN", hub.token)
    adapter = hub.repos["someone/adapter"] = tmp_path / "adapter"
    adapter.mkdir()
    (adapter / "adapter_model.safetensors").touch()
    write_json(adapter / "adapter_config.json", {"peft_type": "LORA", "r": 1, "base_model_name_or_path": repo})
    assert "allowed_private_repos" in as_developer("someone/adapter").message
    assert hub.authorized == []


@pytest.mark.parametrize("first_by_admin", [True, False])
def test_a_developer_needs_no_hub_for_a_cached_public_commit(
    hub, repo, quantize, as_developer, monkeypatch, first_by_admin
):
    monkeypatch.setenv("HF_TOKEN", "hf_secret_value")
    if first_by_admin:
        quantize(repo)
    else:
        as_developer(repo, COMMIT)
    hub.outage = 503
    assert as_developer(repo, COMMIT).revision == COMMIT


def test_a_developer_cannot_submit_stored_artifacts_from_an_allowed_bucket(minio, llama, as_developer):
    client, bucket = minio.client(), minio.model_bucket
    client.create_bucket(Bucket=bucket)
    for prefix in ("team/run-v1", "0123/secret-v1"):
        for path in llama.iterdir():
            client.upload_file(str(path), bucket, f"{prefix}/{path.name}")
    client.put_object(Bucket=bucket, Key="0123/secret-v1/manifest.json")
    allowed = {"allowed_s3_sources": [f"s3://{bucket}"]}
    assert as_developer(f"s3://{bucket}/0123/secret-v1/", **allowed).code == "source_not_allowed"
    assert as_developer(f"s3://{bucket}/team/run-v1/", **allowed).weights.names == ["model.safetensors"]


def test_each_lasting_fault_has_its_own_message(hub, repo, refusal):
    assert refusal("acme/absent").code == "repo_not_found"
    assert refusal(repo, fields={"revision": "v9"}).code == "revision_not_found"
    assert refusal(repo, fields={"revision": "../v9"}).code == "bad_revision"
    hub.gated = True
    assert refusal(repo).code == "repo_gated"


@pytest.mark.parametrize(("status", "code"), [(429, "hub_rate_limited"), (503, "hub_unavailable")])
def test_passing_faults_may_be_retried(hub, repo, refusal, status, code):
    hub.outage = status
    assert refusal(repo, Unavailable).code == code


@pytest.mark.parametrize(
    ("config", "settings", "code"),
    [
        ({"quantization_config": {"quant_method": "gptq"}}, {}, "already_quantized"),
        ({"architectures": ["LlamaForSequenceClassification"]}, {}, "wrong_kind_of_model"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "my.Config"}}, {}, "remote_code"),
        ({}, {"max_source_bytes": 1000}, "too_large"),
    ],
)
def test_what_the_config_and_listing_show_is_refused_before_the_weights(
    hub, repo, llama, refusal, config, settings, code
):
    edit_json(llama / "config.json", **config)
    assert refusal(repo, settings=settings).code == code
    assert hub.downloads == ["config.json"]


def test_disk_space_is_checked_before_the_download(hub, repo, llama, refusal):
    edit_json(llama / "config.json", hidden_size=2**26)
    assert "not enough disk space" in refusal(repo, Unavailable).message
    assert "model.safetensors" not in hub.downloads


def test_a_revision_is_not_ignored_for_a_folder(llama, refusal):
    assert refusal(llama, fields={"revision": "v2"}).code == "bad_revision"


def test_s3_sources_work_only_under_an_allowed_prefix(minio, llama, quantize, refusal, monkeypatch):
    client, bucket = minio.client(), minio.model_bucket
    client.create_bucket(Bucket=bucket)
    for prefix in ("team/run-1", "team-b/run-1"):
        for path in llama.iterdir():
            client.upload_file(str(path), bucket, f"{prefix}/{path.name}")
    settings = {"allowed_s3_sources": [f"s3://{bucket}/team", "s3://absent-bucket"]}
    assert quantize(f"s3://{bucket}/team/run-1", settings=settings).weights == quantize(llama).weights
    assert refusal(f"s3://{bucket}/team/run-1/").code == "source_not_allowed"
    for outside in ("team-b/run-1/", "team/../team-b/run-1/"):
        assert refusal(f"s3://{bucket}/{outside}", settings=settings).code == "source_not_allowed"
    assert refusal(f"s3://{bucket}/team/run-2/", settings=settings).code == "no_model"
    assert refusal("s3://absent-bucket/x/", settings=settings).code == "not_found"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-password")
    assert refusal(f"s3://{bucket}/team/run-1/", Unavailable, settings=settings).code == "source_unavailable"
