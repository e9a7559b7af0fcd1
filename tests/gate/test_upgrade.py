from modelyard._bus.topology import CLAIMS, DECISIONS, EVENTS
from tests.support.waiting import eventually


async def test_what_the_first_release_left_waiting_is_announced_to_gates_once(yard):
    yard.start_workers()
    id = await yard.submit(gates={"require": ["mine"]})
    await yard.until(id, lambda record: record.stage == "evaluate")
    await yard.stop(yard.manager)
    subject = f"modelyard.evaluation.started.{id}"
    await yard.bus.js.purge_stream(EVENTS.name, subject=subject)
    stored = await yard.bus.last(DECISIONS, f"modelyard-decision.{id}")
    await yard.bus.append(stored.subject, stored.data.replace(b'"has_called_gates":true', b'"has_called_gates":false'))

    for _ in range(2):
        await yard.bus.js.purge_stream(CLAIMS.name, subject="modelyard-claim.upgrade.*")
        manager = await yard.start_manager()
        await eventually(lambda: yard.bus.first_from(CLAIMS, "modelyard-claim.upgrade.*", 1))
        await yard.stop(manager)
        assert [event["verdicts"] for event in await yard.events(subject)] == [["mine"]]
