"""A repo on the Hugging Face hub, pinned to one commit and fetched into the user's ordinary hub cache."""

import logging
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    HfApi,
    ModelInfo,
    RepoFile,
    constants,
    errors,
    get_cached_repo_tree,
    get_token,
    hf_hub_url,
)
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]  # Its __all__ is computed.
from huggingface_hub.utils.tqdm import tqdm

from modelyard._checkpoint.source import OnBytes, Source, SourceFile
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard_quantizer.sources.hub_errors import ASK_THE_OPERATOR, hub_faults
from modelyard_quantizer.sources.partials import expect_partials, remove_partials

_COMMIT = re.compile(r"[0-9a-f]{40}")
# The hub counts requests in windows of five minutes.
_LONGEST_WAIT = 300

# Listing a repo by downloading none of its files draws a warning that no files matched.
logging.getLogger("huggingface_hub._snapshot_download").setLevel(logging.ERROR)


class HubSource(Source):
    def __init__(self, repo: str, revision: str, prefix: str, scratch: Path, *, use_token: bool) -> None:
        super().__init__(f"{repo}/{prefix}".rstrip("/"))
        self._repo, self._prefix, self._use_token = repo, prefix, use_token
        self._api = HfApi(token=None if use_token else False)
        if ".." in revision or revision.startswith("/"):  # Git forbids both, and the cache takes it for a path.
            raise InvalidInput(f"{revision} cannot be a branch, tag or commit", code="bad_revision")
        with hub_faults(repo, revision, use_token):
            needs_hub = not (_COMMIT.fullmatch(revision) or constants.is_offline_mode())
            self.download_folder = snapshot = self._pin(revision) if needs_hub else self._snapshot(revision)
            self.revision = snapshot.name
            sizes = self._listing(needs_hub)
        if not use_token and sizes and not _public_mark(snapshot).exists():
            self._require_public(min(sizes, key=lambda name: not name.endswith("config.json")))
        if not needs_hub and revision != self.revision:
            self.caveat = f"the hub's client is offline, so {revision} of {repo} is as last seen, at {self.revision}"
        self.files = {
            name.removeprefix(prefix): SourceFile(size, is_local=(snapshot / name).exists())
            for name, size in sizes.items()
            if name.startswith(prefix)
        }
        cached_repo = snapshot.parents[1]
        remove_partials(cached_repo)
        expect_partials(scratch, cached_repo)

    def _pin(self, revision: str) -> Path:
        """The commit's folder. Left alone, the client answers any error with the commit that it saw last."""
        current = self._look_up(revision)
        # Asking by name lets the cache remember what the name stands for.
        snapshot = self._snapshot(revision)
        if snapshot.name != current.sha:
            snapshot = self._snapshot(str(current.sha))
        if current.private is False and current.gated is False:
            _mark_public(snapshot)
        return snapshot

    def _look_up(self, revision: str) -> ModelInfo:
        """The client waits out a rate limit when it lists or downloads, but not here."""

        def ask() -> ModelInfo:
            return self._api.model_info(self._repo, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)

        try:
            return ask()
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 429 or not (limit := parse_ratelimit_headers(error.response.headers)):
                raise
        seconds = min(limit.reset_in_seconds, _LONGEST_WAIT) + 1
        logging.getLogger(__name__).warning("the hub is rate limiting requests; asking again in %d seconds", seconds)
        time.sleep(seconds)
        return ask()

    def _snapshot(self, revision: str) -> Path:
        """Lists the files, and downloads none."""
        unseen = _bar(lambda _: None)
        return Path(self._api.snapshot_download(self._repo, revision=revision, allow_patterns=[], tqdm_class=unseen))

    def _listing(self, needs_hub: bool) -> dict[str, int]:
        with suppress(errors.CachedRepoTreeNotFoundError):
            return {file.path: file.size for file in get_cached_repo_tree(self._repo, revision=self.revision)}
        # The cache keeps no listing of a gated repo whose Xet hashes are masked, and older clients kept none at all.
        try:
            tree = self._api.list_repo_tree(self._repo, revision=self.revision, recursive=True)
            return {file.path: file.size for file in tree if isinstance(file, RepoFile)}
        except (httpx2.HTTPError, errors.OfflineModeIsEnabled):
            cached = [path for path in self.download_folder.rglob("*") if path.is_file()]
            if needs_hub or not any(path.suffix in (".safetensors", ".bin") for path in cached):
                raise
            return {path.relative_to(self.download_folder).as_posix(): path.stat().st_size for path in cached}

    def _require_public(self, file: str) -> None:
        """The cache answers without asking who wants to know, and holds what was fetched with the token too."""
        url = hf_hub_url(self._repo, file, revision=self.revision)
        try:
            with hub_faults(self._repo, self.revision, use_token=False):
                self._api.get_hf_file_metadata(url=url)
        except Unavailable as error:
            if get_token():
                message = f"{error.message}. Only the hub can tell that it is public; {ASK_THE_OPERATOR}"
                raise Unavailable(message, code=error.code) from None
        else:
            _mark_public(self.download_folder)

    def _fetch(self, file: str, on_bytes: OnBytes) -> Path:
        with hub_faults(self._repo, self.revision, self._use_token):
            name = self._prefix + file
            return Path(self._api.hf_hub_download(self._repo, name, revision=self.revision, tqdm_class=_bar(on_bytes)))


def _public_mark(snapshot: Path) -> Path:
    """A file that says that anyone could read this commit, so that a developer needs no hub for it either."""
    return snapshot.parents[1] / ".modelyard-public" / snapshot.name


def _mark_public(snapshot: Path) -> None:
    with suppress(OSError):  # The cache may be read-only.
        _public_mark(snapshot).parent.mkdir(exist_ok=True)
        _public_mark(snapshot).touch()


def _bar(on_bytes: OnBytes) -> Any:
    """The hub's client reports progress only by driving a tqdm bar."""

    class Unseen(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            on_bytes(int(n or 0))

        def update_transfer(self, *_: object, **__: object) -> None:
            """Without these two, a Xet download makes a second bar, and its bytes are counted twice."""

        set_transfer_postfix_str = update_transfer

    return Unseen
