"""The worker wrapper: give its router a handler for each task, and it does the rest.

Events wake a worker, and the record says what is wanted. Work runs under a lease, is cancelled when the record
stops wanting it, and is acknowledged only after its result is stored.
"""

from modelyard._worker.attempts import StageError
from modelyard._worker.job import Job
from modelyard._worker.router import TaskRouter

__all__ = ["Job", "StageError", "TaskRouter"]
