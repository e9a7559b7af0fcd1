"""Uploads through a real gateway, on both stores. The checkpoints are only bytes: no quantizer reads them here."""

import hashlib
import json
import os
from functools import partial

import httpx
import pytest

from modelyard import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from modelyard._bus.uploads import owner_key, read_uploads
from modelyard._domain.uploads import PART_BYTES
from modelyard._runtime.settings import Settings
from modelyard._store.data import open_data_store
from modelyard._store.uploads import UPLOADS, UploadFiles
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.upload import ClaimedUploads, UploadSource
from modelyard_quantizer.storage.origins import find_gone
from modelyard_quantizer.storage.uploads import sweep_uploads
from tests.gateway.site import unique


def length(request):
    return int(request.headers["Content-Length"])


class Owner:
    def __init__(self, site, gateway, settings):
        self.site, self.name, self.settings = site, unique("dev"), settings
        key = gateway.key("developer", self.name)
        self.client, self.http = gateway.client_with(key), gateway.http_with(key)
        self.installation = site.call(site.yard.bus.installation)
        self.store = open_data_store(settings, self.installation)
        # The bytes of each part that was sent, and what to do before each is.
        self.sent, self.before_part = [], lambda request: None
        self.client._connection.http.event_hooks["request"].append(self._note)

    def _note(self, request):
        if request.method == "PUT" and length(request):
            self.before_part(request)
            self.sent.append(length(request))

    def submit(self, folder, **fields):
        record = self.client.submit({"model_repo": str(folder), "profile": False, **fields}, upload="auto")
        return self.client.wait(record.id, until="verdicts", timeout=60)

    def tear_down(self, record):
        self.client.wait(self.client.teardown(record.id).id, timeout=60)

    def places(self):
        return {
            id: each.place
            for id, each in self.site.call(read_uploads, self.site.yard.bus, owner_key(self.name)).items()
        }

    def received(self, record, scratch):
        claimed = ClaimedUploads(self.installation, self.places())
        source = UploadSource(record.submission.model_repo, "", claimed, self.settings, scratch)
        return {name: source.fetch(name).read_bytes() for name in source.files}

    def sweep(self, expiry=3600):
        settings = self.settings.model_copy(update={"upload_expiry_seconds": expiry})
        self.site.call(sweep_uploads, self.site.yard.bus, settings, self.store)


@pytest.fixture
def owner(site, gateway):
    return Owner(site, gateway, Settings(home=site.folder))


@pytest.fixture
def on_either(site, on_each_store):
    return partial(Owner, site, *on_each_store)


def checkpoint(folder, weight_bytes=1000):
    files = {"config.json": b"{}", "tokenizer.json": b"{ }", "model.safetensors": os.urandom(weight_bytes)}
    folder.mkdir()
    for name, content in (files | {"optimizer.pt": b"private"}).items():
        (folder / name).write_bytes(content)
    return files


def test_an_upload_resumes_skips_what_its_owner_has_and_goes_at_the_last_teardown(on_either, tmp_path):
    owner, folder = on_either(), tmp_path / "checkpoint-500"
    files = checkpoint(folder, PART_BYTES + 5)

    def interrupt(request):
        if length(request) == 5:
            raise KeyboardInterrupt

    owner.before_part = interrupt
    with pytest.raises(KeyboardInterrupt):
        owner.submit(folder)
    [unfinished] = owner.client.uploads()
    with pytest.raises(InvalidInput, match="is unfinished"):
        owner.submit(f"upload://{unfinished.id}/x")
    owner.before_part = lambda _: None
    first = owner.submit(folder)
    assert sorted(owner.sent) == [2, 3, 5, PART_BYTES]
    assert "checkpoint-500_v" in first.id
    assert owner.received(first, tmp_path) == files

    owner.sent.clear()
    second = owner.submit(folder)
    owner.tear_down(first)
    owner.sweep()
    assert [each.submissions for each in owner.client.uploads()] == [[second.id]]
    (folder / "config.json").write_bytes(b"{    }")
    edited = owner.submit(folder)
    assert owner.sent == [6]
    places = owner.places()
    owner.tear_down(second)
    owner.sweep()
    assert owner.received(edited, tmp_path) == files | {"config.json": b"{    }"}
    owner.tear_down(edited)
    owner.sweep()
    assert not [*owner.client.uploads(), *({*owner.store.names(UPLOADS)} & {*places.values()})]


def test_an_adapter_goes_with_its_local_base_and_a_reward_model_too(owner, tmp_path):
    for name in ("base", "reward"):
        checkpoint(tmp_path / name)
    (adapter := tmp_path / "adapter").mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(tmp_path / "base")}))
    (adapter / "adapter_model.safetensors").write_bytes(b"adapter")
    sent = owner.submit(adapter, reward_repo=str(tmp_path / "reward")).submission
    sources = [sent.model_repo, sent.base_model, sent.reward_repo]
    assert sorted(sources) == sorted(f"upload://{each.id}/{each.name}" for each in owner.client.uploads())
    assert [source.rpartition("/")[2] for source in sources] == ["adapter", "base", "reward"]


def test_an_uploaded_models_artifact_counts_as_its_only_copy(owner, site, tmp_path):
    checkpoint(tmp_path / "m")
    record = site.call(site.yard.bus.record, owner.submit(tmp_path / "m").id)
    assert "it was uploaded" in find_gone(record, QuantizerSettings(), tmp_path)


def test_another_owner_can_neither_name_nor_copy_an_upload(owner, site, gateway, tmp_path):
    checkpoint(tmp_path / "m")
    source = owner.submit(tmp_path / "m").submission.model_repo
    [upload], other = owner.client.uploads(), Owner(site, gateway, owner.settings)
    with pytest.raises(InvalidInput, match="another owner's"):
        other.submit(source)
    with pytest.raises(NotFound):
        other.client.remove_upload(upload.id)
    sha256 = hashlib.sha256(b"{}").hexdigest()
    begun = other.http.post("/uploads", json={"name": "x", "files": [{"name": "a", "bytes": 2, "parts": [sha256]}]})
    assert begun.json()["missing"] == [{"sha256": sha256, "copy_from": None}]
    assert other.http.put(f"/uploads/{begun.json()['id']}/parts/{sha256}?copy_from={upload.id}").status_code == 404
    with pytest.raises(Forbidden):
        list(gateway.client_with(gateway.key("evaluator")).uploads())


def test_a_key_that_is_limited_to_a_project_has_only_what_it_sent_itself(owner, gateway, tmp_path):
    made = gateway.client.request("POST", "/keys", json={"name": owner.name, "role": "developer", "projects": ["own"]})
    limited, files = gateway.client_with(made["key"]), checkpoint(tmp_path / "m")
    record = owner.submit(tmp_path / "m")
    assert list(limited.uploads()) == []
    with pytest.raises(InvalidInput, match="another owner's"):
        limited.submit({"model_repo": record.submission.model_repo, "project": "own"})
    with pytest.raises(Forbidden):
        limited.pull(record.id, tmp_path / "out")
    own = limited.submit({"model_repo": str(tmp_path / "m"), "project": "own", "profile": False}, upload="auto")
    assert (owner.received(own, tmp_path), len(list(limited.uploads()))) == (files, 1)


@pytest.mark.parametrize("name", ["../x", "/etc/passwd", "a/../../x", "a\\..\\x", "", ".", "a\nb"])
def test_a_name_cannot_leave_the_folder(gateway, name):
    listing = {"name": "x", "files": [{"name": name, "bytes": 0, "parts": []}]}
    assert gateway.http.post("/uploads", json=listing).status_code == 422


def test_only_listed_and_undamaged_parts_are_stored(owner):
    listed, other = (hashlib.sha256(content).hexdigest() for content in (b"abc", b"xyz"))
    listing = {"name": "x", "files": [{"name": "a", "bytes": 3, "parts": [listed]}]}
    parts = f"/uploads/{owner.http.post('/uploads', json=listing).json()['id']}/parts"
    for sha256, content, code in (
        (listed, b"abd", "checksum_mismatch"),
        (listed, b"abcd", "invalid_input"),
        (other, b"xyz", "invalid_input"),
        (listed, bytes(PART_BYTES + 1), "too_large"),
    ):
        assert owner.http.put(f"{parts}/{sha256}", content=content).json()["error"]["code"] == code
    assert len(owner.http.post("/uploads", json=listing).json()["missing"]) == 1


def test_a_cut_and_a_part_that_is_damaged_on_the_way_are_ridden_out(owner, tmp_path):
    files, faults = checkpoint(tmp_path / "m"), ["damage", "cut"]

    def spoil(request):
        if length(request) == 1000 and faults:
            if faults.pop() == "cut":
                raise httpx.ReadError("connection reset")
            request.stream = httpx.ByteStream(bytes(1000))

    owner.before_part = spoil
    assert owner.received(owner.submit(tmp_path / "m"), tmp_path) == files
    assert not faults


def test_a_file_that_is_still_being_saved_is_refused(owner, tmp_path):
    checkpoint(tmp_path / "m")

    def save_again(label, done, total):
        if label.startswith("uploading") and not done:
            (tmp_path / "m/model.safetensors").write_bytes(bytes(1001))

    with pytest.raises(InvalidInput, match="changed while it was being uploaded"):
        owner.client.submit({"model_repo": str(tmp_path / "m")}, upload=True, on_progress=save_again)


def test_a_stored_part_that_is_damaged_is_neither_read_nor_copied(owner, site, tmp_path):
    files = checkpoint(tmp_path / "m")
    first = owner.submit(tmp_path / "m")
    [place] = owner.places().values()
    (site.folder / "data" / UPLOADS / place / hashlib.sha256(files["model.safetensors"]).hexdigest()).write_bytes(b"x")
    with pytest.raises(InvalidInput, match="upload remove"):
        owner.received(first, tmp_path)
    (tmp_path / "m/config.json").write_bytes(b"{    }")
    assert owner.received(owner.submit(tmp_path / "m"), tmp_path)["model.safetensors"] == files["model.safetensors"]


def test_the_quota_refuses_before_a_byte_is_sent_and_removing_frees_it(owner, gateway):
    def listing(gib):
        return {"name": "x", "files": [{"name": "a", "bytes": gib * 2**30, "parts": ["0" * 64] * (gib * 128)}]}

    begin = partial(owner.client.request, "POST", "/uploads")
    held = begin(json=listing(150))
    with pytest.raises(Conflict, match="hold 150 GiB, and 60 GiB more is over the quota of 200 GiB"):
        begin(json=listing(60))
    assert begin(json=listing(150)) == held
    assert owner.client.remove_upload(held["id"]).bytes == 150 * 2**30
    begin(json=listing(60))
    gateway.client.remove_upload(gateway.client.request("POST", "/uploads", json=listing(201))["id"])


@pytest.mark.slow
def test_what_the_disk_cannot_hold_is_refused_at_once(owner, site, tmp_path):
    checkpoint(tmp_path / "m")
    with pytest.raises(Unavailable, match="not enough disk space"):
        site.replica(disk_reserve_bytes=2**60).client.submit({"model_repo": str(tmp_path / "m")}, upload=True)


def test_abandoned_uploads_and_those_of_failures_expire_and_no_others(owner, tmp_path):
    for name in ("failed", "served", "abandoned"):
        checkpoint(tmp_path / name)
    assert owner.submit(tmp_path / "failed", labels={"quantize": "fail"}).status == "failed"
    owner.submit(tmp_path / "served")
    with pytest.raises(InvalidInput, match="unknown is not defined"):
        owner.submit(tmp_path / "abandoned", serving={"class": "unknown"})
    orphan = UploadFiles(owner.store, "left-by-a-crash")
    orphan.write_part(hashlib.sha256(b"x").hexdigest(), [b"x"])

    owner.sweep()
    assert (len(owner.places()), orphan.names()) == (3, set())
    owner.sweep(expiry=1e-6)
    assert [each.name for each in owner.client.uploads()] == ["served"]


def test_a_teardown_spares_an_upload_that_was_sent_again_for_the_next_submission(owner, tmp_path):
    checkpoint(tmp_path / "m")
    first = owner.submit(tmp_path / "m")
    [place] = owner.places().values()
    owner.client.request("POST", "/uploads", json=UploadFiles(owner.store, place).listing().model_dump())
    owner.tear_down(first)
    owner.sweep()
    assert owner.submit(first.submission.model_repo).status == "deployed"
