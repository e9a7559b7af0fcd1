"""Retirement from votes to the manager. A second, later loser shows that the arena has looked at the first."""

from tests.arena.ring import results, rout


def test_a_loser_is_retired_and_starts_afresh_when_redeployed(ring):
    project, [*best, loser, witness] = ring.project(5)
    ring.vote(rout(loser, best))
    record = ring.retired(loser)
    assert record.history[-1].actor == "arena" and "won 15 and lost 120 battles" in record.reason
    row = ring.board(project)[loser]
    assert (row["condition"], row["reason"], row["retirement"]) == ("retired", record.reason, record.reason)

    ring.client.redeploy(loser)
    assert ring.client.wait(loser, timeout=120).status == "deployed"
    ring.vote(results(loser, best[0], 0, 1) + rout(witness, best))
    ring.retired(witness)
    assert len(ring.retirement_requests(loser)) == 1
    assert ring.board(project)[loser]["battles"] == 136 and ring.board(project)[loser]["retirement"] is None

    ring.vote(rout(loser, best))
    assert ring.retired(loser).generation == 2
    assert {ring.client.get(model).status for model in best} == {"deployed"}
    ring.client.wait(ring.client.teardown(loser).id, timeout=120)
    row = ring.board(project)[loser]
    assert (row["status"], row["condition"]) == ("torndown", "retired") and "underperforming" in row["retirement"]


def test_pinned_models_and_alias_targets_are_spared_for_as_long_as_they_are_so(ring):
    project, [*best, pinned, target, witness] = ring.project(6)
    ring.client.pin(pinned)
    ring.client.set_alias(project, target)
    ring.vote(rout(pinned, best) + rout(target, best))
    ring.board(project, votes=270)
    ring.vote(rout(witness, best))
    ring.retired(witness)
    assert ring.retirement_requests(pinned) == ring.retirement_requests(target) == []

    ring.client.unpin(pinned)
    ring.client.set_alias(project, best[0])
    assert "underperforming" in ring.retired(pinned).reason and "underperforming" in ring.retired(target).reason


def test_losing_to_models_that_are_no_longer_deployed_retires_nobody(ring):
    _, [gone, *best, loser] = ring.project(4)
    _, [*others, witness] = ring.project(4)
    ring.client.deactivate(gone)
    ring.vote(rout(loser, [gone, *best]))
    ring.vote(rout(witness, others))
    ring.retired(witness)
    assert ring.retirement_requests(loser) == []


def test_votes_for_ones_own_models_move_the_ratings_but_retire_nobody(ring):
    project, best = ring.project(3)
    theirs = ring.gateway.client_with(ring.gateway.key("developer"))
    victim = theirs.wait(theirs.submit({"model_repo": "acme/tiny", "project": project}).id, timeout=120).id
    _, [*others, witness] = ring.project(4)
    ring.vote(rout(victim, best))
    assert ring.board(project, votes=135)[victim]["rank"] == 4
    ring.vote(rout(witness, others))
    ring.retired(witness)
    assert ring.retirement_requests(victim) == []

    ring.gateway.client_with(ring.gateway.key("admin")).request("POST", "/votes", json=rout(victim, best))
    assert "lost 120 battles" in ring.retired(victim).reason
