"""Tells the submissions that wait for a free slot where they stand. No worker has their events, so none else can."""

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Message
from modelyard._bus.topology import EVENTS, consumers_for
from modelyard._domain.events import StageWaiting
from modelyard._domain.pipeline import Task

# Every move of the queue is an event for each who is in it, so those further back are shown no place.
_PLACES_SHOWN = 100


async def announce_places(bus: Bus, task: Task) -> None:
    position = 0
    for submission_id in await woken(bus, task):
        record = await bus.record(submission_id)
        want = record.wanted.get(task) if record else None
        if record is None or want is None or want.reported:
            continue
        position += 1
        if want.waiting is None or want.waiting.position != position:
            reason = f"waiting for the {bus.service}"
            place = StageWaiting(task=task, stage=task.stage, attempts=0, reason=reason, position=position, queued=True)
            message = Message(record.id, place, record.generation, want.token)
            await bus.publish(message, f"{record.id}.{want.token}.place-{want.queued}")


async def woken(bus: Bus, task: Task) -> list[str]:
    """The ids of the task's unacknowledged events, oldest first."""
    events: list[tuple[int, str]] = []
    for consumer in consumers_for(task):
        floor = (await bus.consumer_info(consumer)).ack_floor
        most = len(events) + _PLACES_SHOWN
        async for event in bus.all_of(EVENTS, consumer.subject, floor.stream_seq if floor else 0):
            events.append((event.seq, event.subject.rpartition(".")[2]))
            if len(events) == most:
                break
    return list(dict.fromkeys(submission_id for _, submission_id in sorted(events)[:_PLACES_SHOWN]))
