import os

import httpx
import pytest

from modelyard import Client, Conflict, Forbidden, InvalidInput, Unavailable
from modelyard._domain.names import service_name
from modelyard._domain.ollama import modelfile
from modelyard._domain.submission import parse_submission
from modelyard._runtime.disk import locked
from modelyard._runtime.settings import Settings
from modelyard._store import open_store
from tests.cluster.artifacts import FILES, put, read
from tests.gateway.site import unique

WITH_GGUF = FILES | {"model.gguf": os.urandom(3 * 2**20)}


def stored(gateway, settings, tmp_path, files=WITH_GGUF):
    id = gateway.deploy()
    put(open_store(settings, "models"), service_name(id), tmp_path / "stored", files)
    return id


@pytest.fixture
def model(site, gateway, tmp_path):
    return stored(gateway, Settings(home=site.folder), tmp_path)


def test_a_pull_goes_on_where_a_cut_or_an_interrupt_left_it(on_each_store, tmp_path):
    gateway, settings = on_each_store
    id, client, ranges = stored(gateway, settings, tmp_path), gateway.client_with(gateway.key("admin")), []
    client._connection.http.event_hooks["request"].append(lambda request: ranges.append(request.headers.get("Range")))
    faults = [(2 * 2**20, KeyboardInterrupt()), (2**20, Unavailable("cut"))]

    def interrupt(_label, done, _total):
        if faults and done > faults[-1][0]:
            raise faults.pop()[1]

    with pytest.raises(KeyboardInterrupt):
        client.pull(id, tmp_path / "out", on_progress=interrupt)
    assert not (tmp_path / "out/model.gguf").exists()
    pulled = client.pull(id, tmp_path / "out")
    assert read(tmp_path / "out") == WITH_GGUF
    assert (pulled.id, pulled.files) == (id, [*WITH_GGUF])
    assert [int(each[6:-1]) > 2**19 for each in ranges if each] == [True, True]
    assert len(ranges) == 2 + 4 + 2  # Two lists, the four files that are not empty, and the two rests.


def test_an_alias_gives_its_gguf_and_a_modelfile_beside_other_files(gateway, model, tmp_path):
    gateway.client.set_alias(alias := unique(), model)
    pulled = gateway.client.pull(alias, tmp_path, gguf=True)
    assert (pulled.id, pulled.files) == (model, ["model.gguf", "Modelfile"])
    assert "FROM ./model.gguf\n" in (tmp_path / "Modelfile").read_text()
    assert "left to Ollama" in pulled.caveats[0]  # As for an artifact of the first release.
    assert gateway.client.pull(alias, tmp_path, gguf=True) == pulled


def test_only_the_owner_or_an_admin_may_pull_and_only_what_there_is(site, gateway, model, tmp_path):
    for role in ("developer", "evaluator"):
        key = gateway.key(role)
        with pytest.raises(Forbidden):
            gateway.client_with(key).pull(model, tmp_path / "out")
        assert gateway.http_with(key).get(f"/submissions/{model}/files/config.json").status_code == 403
    for name in ("manifest.json", "..%2F..%2F..%2Fnats", "%2Fetc%2Fpasswd"):
        assert gateway.http.get(f"/submissions/{model}/files/{name}").status_code == 404
    with pytest.raises(Conflict, match="has no GGUF"):
        gateway.client.pull(stored(gateway, Settings(home=site.folder), tmp_path / "2", FILES), tmp_path, gguf=True)
    with pytest.raises(Conflict, match="has no files: it is failed"):
        gateway.client.pull(gateway.deploy(labels={"quantize": "fail"}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "adapter_config.json"])
def test_nothing_of_the_users_is_overwritten_or_mixed_in(gateway, model, tmp_path, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_bytes(b"mine")
    with pytest.raises(InvalidInput, match="name a new folder"):
        gateway.client.pull(model, out)
    assert read(out) == {name: b"mine"}


def test_a_link_or_a_second_pull_in_the_folder_is_refused(gateway, model, tmp_path):
    (out := tmp_path / "out").mkdir()
    with locked(out, wait=False), pytest.raises(Conflict, match="another pull"):
        gateway.client.pull(model, out)
    (out / "extra").symlink_to(tmp_path)
    with pytest.raises(InvalidInput, match="through a link"):
        gateway.client.pull(model, out)


@pytest.mark.parametrize(("size", "words"), [(None, "does not match"), (100, "is missing, cut off or too long")])
def test_a_damaged_file_never_gets_its_name(site, gateway, model, tmp_path, size, words):
    with (site.folder / "artifacts/models" / service_name(model) / "model.gguf").open("r+b") as file:
        file.write(bytes(100))
        file.truncate(size or len(WITH_GGUF["model.gguf"]))
    with pytest.raises(Unavailable, match=f"gguf {words}"):
        gateway.client.pull(model, tmp_path / "out", gguf=True)
    assert list(tmp_path.glob("out/[!.]*")) == []


@pytest.mark.parametrize("file", [{"name": "../x"}, {"name": "/tmp/x"}, {"sha256": "/../../x"}])
def test_the_client_refuses_a_list_that_leads_out_of_the_folder(tmp_path, file):
    listed = {"id": "x_v1", "files": [{"name": "a", "bytes": 0, "sha256": "0" * 64} | file]}
    with Client("http://127.0.0.1:9", "key") as client:
        client._connection.http._transport = httpx.MockTransport(lambda _: httpx.Response(200, json=listed))
        with pytest.raises(InvalidInput, match="list of files is refused"):
            client.pull("x_v1", tmp_path / "out")


def test_a_stopping_word_cannot_add_a_command_to_the_modelfile():
    params = {"temperature": 0.5, "repetition_penalty": 1.1, "stopping_words": ["\nUser:", '"""\nFROM /etc/passwd']}
    text, caveats = modelfile("T", parse_submission({"model_repo": "a/b", "generation_params": params}))
    assert text.endswith('PARAMETER temperature 0.5\nPARAMETER repeat_penalty 1.1\nPARAMETER stop """\nUser:"""\n')
    assert "passwd" not in text
    assert caveats == ["a Modelfile cannot hold stopping words with quotes or control characters"]
