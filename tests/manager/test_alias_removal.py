import pytest

from modelyard._bus.connection import Bus
from modelyard._bus.envelope import Caller
from modelyard._bus.topology import ALIASES
from modelyard._domain.errors import Unavailable
from modelyard._domain.events import AliasRequested
from tests.manager.test_aliases import alias, deploy, point

REMOVAL = AliasRequested(name="bot", remove=True)


@pytest.mark.parametrize("is_interrupted", [False, True])
async def test_a_removal_frees_both_targets_and_the_name(yard, monkeypatch, is_interrupted):
    yard.start_workers()
    old, new = await deploy(yard), await deploy(yard)
    await point(yard, old)
    await point(yard, new)
    assert (await yard.ask(old, REMOVAL)).code == "unexpected_target"
    assert (await yard.ask(new, REMOVAL, Caller("al", "developer"))).code == "forbidden"
    put = Bus.put

    async def put_and_fail(bus, bucket, *arguments, **options):
        seq = await put(bus, bucket, *arguments, **options)
        if bucket == ALIASES:
            monkeypatch.setattr(Bus, "put", put)
            raise Unavailable("the answer was lost")
        return seq

    if is_interrupted:
        monkeypatch.setattr(Bus, "put", put_and_fail)
    assert (await yard.ask(new, REMOVAL, Caller("ops"))).code is None
    assert [(await yard.bus.record(model)).holds for model in (old, new)] == [[], []]
    assert (await yard.ask(new, REMOVAL)).code == "not_found"
    [removed] = await yard.events("modelyard.alias.removed.*")
    assert (removed["name"], removed["submission_id"], removed["actor"]) == ("bot", new, "ops")
    assert await point(yard, old) is None and (await alias(yard)).previous is None
