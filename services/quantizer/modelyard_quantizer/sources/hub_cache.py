"""A hub cache of the quantizer's own, inside the home. No other cache is ever pruned."""

import os
from dataclasses import replace
from pathlib import Path

import structlog

from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.partials import repos_in_use

log = structlog.get_logger()

_USERS_CHOICES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME")


def _folder(settings: QuantizerSettings) -> Path:
    return settings.home / "cache" / "hub"


def use_own_hub_cache(settings: QuantizerSettings) -> None:
    """For before the hub's client is imported, which reads the variable then."""
    if settings.hub_cache_bytes is None:
        return
    if chosen := next(filter(os.environ.get, _USERS_CHOICES), None):
        log.warning(f"hub_cache_bytes does not bound the cache that {chosen} names")
    else:
        os.environ["HF_HUB_CACHE"] = str(_folder(settings))


def prune_hub_cache(settings: QuantizerSettings) -> None:
    """The revisions that were used longest ago go first, and none that a job is reading. It blocks."""
    if settings.hub_cache_bytes is None or not (folder := _folder(settings)).is_dir() or folder.is_symlink():
        return
    from huggingface_hub import scan_cache_dir

    while (cache := scan_cache_dir(folder)).size_on_disk > settings.hub_cache_bytes:
        in_use = {path.name for path in repos_in_use(settings.home / "scratch")}
        idle = [(repo, each) for repo in cache.repos if repo.repo_path.name not in in_use for each in repo.revisions]
        if not idle:
            return
        repo, revision = min(idle, key=lambda pair: max((file.blob_last_accessed for file in pair[1].files), default=0))
        # A fork has its original's commits, so the client is shown only this repo.
        replace(cache, repos=frozenset([repo])).delete_revisions(revision.commit_hash).execute()
        if revision.snapshot_path.exists():
            log.warning("the hub cache cannot be pruned", path=str(revision.snapshot_path))
            return
        log.info("pruned the hub cache", repo=repo.repo_id, revision=revision.commit_hash)
