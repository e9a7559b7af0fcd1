import os

import pytest
from huggingface_hub import constants, scan_cache_dir

from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.hub_cache import prune_hub_cache, use_own_hub_cache
from modelyard_quantizer.sources.partials import expect_partials


def test_the_oldest_repos_go_but_none_that_is_in_use_and_none_of_the_users(hub, quantize, llama, tmp_path, monkeypatch):
    hub.repos = dict.fromkeys(("acme/users", "acme/busy", "acme/old", "acme/new"), llama)
    quantize("acme/users")
    users, own = constants.HF_HUB_CACHE, tmp_path / "home/cache/hub"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(own))
    for age, name in enumerate(("new", "old", "busy")):
        quantize(f"acme/{name}")
        for blob in own.glob(f"models--acme--{name}/blobs/*"):
            os.utime(blob, (1000 - age, 1000 - age))
    (job := tmp_path / "home/scratch/job").mkdir(parents=True)
    expect_partials(job, own / "models--acme--busy")

    def left(limit):
        prune_hub_cache(QuantizerSettings(home=tmp_path / "home", hub_cache_bytes=limit))
        return sorted(repo.repo_id for cache in (own, users) for repo in scan_cache_dir(cache).repos)

    size = scan_cache_dir(own).size_on_disk
    assert len(left(None)) == len(left(size)) == 4
    assert left(size - 1) == ["acme/busy", "acme/new", "acme/users"]
    assert left(0) == ["acme/busy", "acme/users"]
    quantize("acme/old")


@pytest.mark.parametrize(("limit", "env", "is_own"), [(1, {}, True), (None, {}, False), (1, {"HF_HOME": "/a"}, False)])
def test_the_cache_is_its_own_only_with_a_bound_and_where_the_user_names_none(
    tmp_path, monkeypatch, limit, env, is_own
):
    monkeypatch.setattr(os, "environ", dict(env))
    use_own_hub_cache(QuantizerSettings(home=tmp_path, hub_cache_bytes=limit))
    assert os.environ.get("HF_HUB_CACHE") == (str(tmp_path / "cache/hub") if is_own else None)
