"""Keeping a verdict's graded replies for the submission's owner."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from modelyard import ModelyardError
from modelyard._domain.replies import GradedReply
from modelyard._domain.verdicts import BuiltInVerdict
from modelyard._store.replies import write_replies
from modelyard._worker import Job
from modelyard._worker.data import data_store

log = structlog.get_logger()


async def keep_replies(job: Job, verdict: BuiltInVerdict, worst_first: Sequence[GradedReply]) -> None:
    """The verdict then says whether they are kept."""
    with warning_if_unkept(job, verdict):
        await asyncio.to_thread(write_replies, await data_store(job), job.id, verdict.verdict_name, worst_first)
        verdict.stored_replies = len(worst_first)


@contextmanager
def warning_if_unkept(job: Job, verdict: BuiltInVerdict) -> Iterator[None]:
    """A verdict is sound without its replies, so a store's fault holds up no model."""
    try:
        yield
    except ModelyardError as error:
        job.lease.require()
        log.error("the replies could not be kept", error=error.message)
        verdict.warnings = list(dict.fromkeys([*verdict.warnings, f"the replies could not be kept: {error.message}"]))
