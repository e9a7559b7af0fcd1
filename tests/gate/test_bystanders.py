import pytest

from modelyard._bus.connection import Raced


async def test_a_subscriber_that_replies_to_events_does_not_disturb_their_senders(yard):
    """faststream answers every message that has a reply subject, unless it is told not to."""

    async def reply(message):
        await message.respond(b"")

    await yard.bus.client.subscribe("modelyard.>", cb=reply)
    positions = [await yard.bus.append("modelyard.unknown.event.x_v1", bytes(500_000)) for _ in range(30)]

    assert positions == list(range(positions[0], positions[0] + 30))
    with pytest.raises(Raced):
        await yard.bus.append("modelyard.unknown.event.x_v1", b"", after=0)
