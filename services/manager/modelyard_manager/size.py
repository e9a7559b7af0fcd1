"""Keeps a record within one NATS message of 1 MiB, with room beside it for the events of a decision."""

from pydantic import BaseModel
from pydantic_core import to_json

from modelyard._domain.events import Event
from modelyard._domain.pipeline import Task
from modelyard._domain.record import Failure
from modelyard_manager.state import State

MAX_RECORD_BYTES = 704 * 1024
MAX_HOLDS = 256
_HISTORY_BYTES = 32 * 1024
_OPERATIONS_BYTES = 16 * 1024
# Too few events of this size can be in a record at once to use up the room that is left.
_SMALL_EVENT_BYTES = 4096


def trim_history(state: State) -> None:
    """The first change stays, as it says when the submission came, and so does the last."""
    if len(state.history) <= 2:
        return
    sizes = list(map(_bytes, state.history))
    omitted, excess = 0, sum(sizes) - _HISTORY_BYTES
    while excess > 0 and omitted < len(sizes) - 2:
        omitted += 1
        excess -= sizes[omitted]
    del state.history[1 : 1 + omitted]
    state.history_omitted += omitted


def trim_operations(state: State) -> None:
    while len(state.operations) > 1 and len(to_json(state.operations)) > _OPERATIONS_BYTES:
        del state.operations[0]


def fits(state: State, event: Event) -> bool:
    added = _bytes(event)
    return added <= _SMALL_EVENT_BYTES or _bytes(state) + added <= MAX_RECORD_BYTES


def too_large(task: Task) -> Failure:
    message = f"the result of {task.stage} would take the record over {MAX_RECORD_BYTES} bytes"
    return Failure(kind="infrastructure", code="too_large", stage=task.stage, message=message)


def _bytes(model: BaseModel) -> int:
    return len(to_json(model))
