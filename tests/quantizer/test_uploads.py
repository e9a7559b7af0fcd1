"""An upload has exactly the files that intake reads."""

import json
import shutil

import pytest

from modelyard._checkpoint.selection import files_to_send, local_base
from modelyard._domain.errors import InvalidInput
from modelyard._domain.submission import parse_submission
from modelyard_quantizer.intake.checkpoint import inspect_submission
from modelyard_quantizer.intake.tokenizer import read_vocabulary
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources import Sources
from tests.support.models import write_json

CLUTTER = ("optimizer.pt", "training_args.bin", "pytorch_model.bin", "consolidated.safetensors", "vocab.txt", ".env")


def sharded(folder):
    (folder / "shards").mkdir()
    (folder / "model.safetensors").rename(folder / "shards/one.safetensors")
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"a": "./shards/one.safetensors"}})
    return {}


def in_a_checkpoint_folder(folder):
    for step in (1, 2):
        (folder / f"checkpoint-{step}").mkdir()
        for name in ("config.json", "model.safetensors"):
            shutil.copy(folder / name, folder / f"checkpoint-{step}")
    return {"subfolder": "checkpoint-2"}


def beside_an_adapter(folder):
    write_json(folder / "adapter_config.json", {})
    (folder / "adapter_model.safetensors").write_bytes(b"adapter")
    return {}


def merged(folder):
    return beside_an_adapter(folder) | {"adapter_merged": True}


def with_another_base(folder):
    return beside_an_adapter(folder) | {"base_model": str(shutil.copytree(folder, folder.with_name("base")))}


@pytest.mark.parametrize(
    "arrange", [lambda _: {}, sharded, in_a_checkpoint_folder, beside_an_adapter, merged, with_another_base]
)
def test_what_is_sent_is_what_intake_reads(llama, tmp_path, arrange):
    for name in CLUTTER:
        (llama / name).write_bytes(b"clutter")
    wanted = parse_submission({"model_repo": str(llama), **arrange(llama)})
    sources = Sources(QuantizerSettings(), tmp_path, by_admin=True)
    checkpoint = inspect_submission(sources, wanted)
    read_vocabulary(checkpoint.tokenizer_source, checkpoint.saved_config, tmp_path)
    list(checkpoint.content())
    read = {path for source in sources.opened for path in source.fetched.values() if path.is_relative_to(llama)}

    options = {"has_base_model": bool(wanted.base_model), "adapter_merged": wanted.adapter_merged}
    assert files_to_send(llama, wanted.subfolder, **options) == {str(path.relative_to(llama)): path for path in read}


def test_what_intake_would_refuse_is_not_sent(llama):
    (llama / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InvalidInput, match="git lfs pull"):
        files_to_send(llama)
    in_a_checkpoint_folder(llama)
    (llama / "config.json").unlink()
    with pytest.raises(InvalidInput, match="set subfolder to one of checkpoint-1, checkpoint-2"):
        files_to_send(llama)


def test_an_adapter_brings_a_base_that_is_on_this_machine(llama, tmp_path):
    (adapter := tmp_path / "adapter").mkdir()
    beside_an_adapter(adapter)
    for named, base in ((str(llama), llama), ("acme/base", None), (7, None)):
        (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": named}))
        assert local_base(adapter) == base
