"""From a developer's folder to a served model, and back to their disk."""

import json
import os
import shutil

import gguf

from modelyard._checkpoint.folder import view_of
from modelyard._domain.uploads import FolderView
from tests.support.waiting import until


def test_a_developer_submits_a_folder_and_pulls_the_artifact(stack, tiny_llama, tmp_path):
    key = stack.client.request("POST", "/keys", json={"name": "trainer", "role": "developer"})["key"]
    env = stack.env | {"MODELYARD_GATEWAY_URL": stack.url, "MODELYARD_API_KEY": key}
    folder = shutil.copytree(tiny_llama, tmp_path / "trained")
    (tmp_path / "quick.yaml").write_text("profile: false")

    sent = stack.cli("submit", folder, "-f", tmp_path / "quick.yaml", "--json", env=env)
    assert "uploading trained" in sent.stderr
    shutil.rmtree(folder)
    record = stack.client.wait(json.loads(sent.stdout)["id"], until="verdicts", timeout=240)
    assert record.status == "deployed", record.failure

    pulled = json.loads(stack.cli("pull", record.id, tmp_path / "out", "--json", env=env).stdout)
    assert (pulled["bytes"], pulled["id"]) == (record.artifact.bytes, record.id)
    file_type = gguf.GGUFReader(tmp_path / "out/model.gguf").fields["general.file_type"].contents()
    assert file_type == gguf.LlamaFileType.MOSTLY_Q8_0
    assert stack.client.pull(record.id, tmp_path / "out", gguf=True).caveats == []

    stack.client.teardown(record.id)
    until(lambda: stack.client.get(record.id).status == "torndown")
    assert list((stack.home / "data/uploads").iterdir()) == []


def test_an_admins_folder_needs_no_upload_only_where_the_quantizer_sees_the_same_files(stack, tiny_llama, tmp_path):
    def is_same(view):
        return stack.client.request("POST", "/uploads/folder", json=view.model_dump())["is_same"]

    folder = shutil.copytree(tiny_llama, tmp_path / "trained")
    view = view_of(folder)
    assert is_same(view)
    assert not is_same(FolderView(path=str(tmp_path / "elsewhere"), digest=view.digest))
    os.utime(folder / "model.safetensors", (0, 0))
    assert not is_same(view)
