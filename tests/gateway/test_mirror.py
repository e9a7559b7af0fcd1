from modelyard._bus.topology import CHECKPOINTS
from modelyard._domain.record import Waiting
from modelyard_gateway.mirror import Impatience, Mirror


async def test_a_bounded_mirror_keeps_what_was_last_used_and_still_reads_the_rest(yard):
    for key in "abc":
        await yard.bus.put(CHECKPOINTS, key, Waiting(reason=key).model_dump_json().encode())
    mirror = Mirror(yard.bus, Impatience(), CHECKPOINTS, Waiting, most=2)
    await mirror.load()
    assert set(mirror.known) == {"a", "b"}
    assert [(await mirror.fresh(key)).reason for key in "ac"] == ["a", "c"]
    assert set(mirror.known) == {"a", "c"}
