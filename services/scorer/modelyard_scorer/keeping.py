"""Keeping a verdict's graded replies for the submission's owner."""

import asyncio
from collections.abc import Sequence

import structlog

from modelyard import ModelyardError
from modelyard._domain.replies import GradedReply
from modelyard._domain.verdicts import BuiltInVerdict
from modelyard._store.data import open_data_store
from modelyard._store.replies import write_replies
from modelyard._worker import Job

log = structlog.get_logger()


async def keep_replies(job: Job, verdict: BuiltInVerdict, worst_first: Sequence[GradedReply]) -> None:
    """The verdict then says whether they are kept. It is sound without them, so a store's fault holds up no model."""
    try:
        installation = await job.bus.installation()
        store = await asyncio.to_thread(open_data_store, job.settings, installation, job.lease.require)
        await asyncio.to_thread(write_replies, store, job.id, verdict.verdict_name, worst_first)
    except ModelyardError as error:
        job.lease.require()
        log.error("the replies could not be kept", error=error.message)
        verdict.warnings = [*verdict.warnings, f"the replies could not be kept: {error.message}"]
    else:
        verdict.stored_replies = len(worst_first)
