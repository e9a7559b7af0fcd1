"""Kept conversations on S3."""

from modelyard._domain.policy import ProjectPolicy
from modelyard._domain.record import utc_now
from modelyard._runtime.settings import Settings
from modelyard._store.data import open_data_store
from modelyard_gateway.conversations.archive import Archive
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.mirror import Impatience


async def test_conversations_are_kept_erased_and_expired_on_s3(minio, yard):
    store, now = open_data_store(Settings(), "installation"), utc_now()

    async def open_store():
        return store

    archive, transcript = Archive(yard.bus, Impatience(), open_store), Transcript(voter=None, prompt=[], replies=["é"])
    archive.policies.known["p"] = ProjectPolicy(keep_conversations_days=1)
    await archive.sweep()  # Before there is a bucket.
    await archive.hold("id", now, "p", lambda: transcript)
    keys = [await archive.keep("id", now, "p", voter) for voter in ("al", "alma")]
    assert await archive.erase("al", "p") == 1
    assert await archive.read(keys) == [None, transcript]
    assert await archive.keep("id", now, "p", None) is None
    await archive.hold("under way at the erasure", now, "p", lambda: transcript)
    assert await archive.keep("under way at the erasure", now, "p", "al") is None
    archive.policies.known["p"] = ProjectPolicy(keep_conversations_days=0)
    await archive.sweep()
    assert not minio.keys(minio.model_bucket)
