"""Who votes, and how much that weighs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from modelyard import Conflict, Forbidden, InvalidInput, NotFound
from modelyard._bus.topology import BUCKETS, STREAMS
from modelyard._domain.votes import Ballot, Player, Score
from modelyard_arena.retirement import Rule
from modelyard_arena.settings import ArenaSettings
from modelyard_arena.tally import Tally
from modelyard_gateway.routes.arena.voters import EVIDENCE_ON_A_MODEL, VOTES_ON_A_PAIR
from tests.arena.ring import prefer, results
from tests.gateway.site import unique
from tests.support.waiting import until


def thumbs(ring, project, model, expected):
    return until(lambda: ((row := ring.board(project)[model])["thumbs_up"], row["thumbs_down"]) == expected)


def test_one_users_votes_on_a_pair_are_bounded_even_when_they_race(ring):
    project, [liked, pushed] = ring.project(2)
    ring.sign([liked, pushed])
    app = ring.app(project)
    with ThreadPoolExecutor(8) as pool:
        stuffed = list(pool.map(lambda _: prefer(app, pushed, liked, user="stuffer"), range(24)))
    assert sum(vote["counted"] for vote in stuffed) == VOTES_ON_A_PAIR
    assert all(prefer(app, liked, pushed, user=f"user {number}")["counted"] for number in range(8))
    assert list(ring.board(project, votes=VOTES_ON_A_PAIR + 8)) == [liked, pushed]
    assert [vote.counted for vote in ring.client.votes(project)].count(False) == 24 - VOTES_ON_A_PAIR


@pytest.mark.slow
def test_one_user_alone_retires_nothing_however_many_rivals_a_model_has(ring):
    project, [victim, *rivals] = ring.project(7)
    _, [*others, witness] = ring.project(4)
    ring.sign([victim, *rivals])
    app = ring.app(project)
    for rival in rivals * VOTES_ON_A_PAIR:
        assert prefer(app, rival, victim, user="stuffer")["counted"]
    assert ring.board(project, votes=30)[victim]["rank"] == 7
    ring.vote([vote for other in others for vote in results(other, witness, 40)])
    ring.retired(witness)
    assert ring.retirement_requests(victim) == []
    ring.gateway.client_with(ring.gateway.key("admin")).request(
        "POST", "/votes", json=[vote for rival in rivals for vote in results(rival, victim, VOTES_ON_A_PAIR)]
    )
    assert "lost 38 battles" in ring.retired(victim).reason


def test_one_users_share_of_the_evidence_is_below_the_lowest_default_threshold():
    rule, lost = Rule(keep=1, risk=ArenaSettings().retirement_risk), np.array([EVIDENCE_ON_A_MODEL])
    assert rule.log_evidence(0 * lost, lost) < rule.log_threshold(2)


def test_a_vote_that_is_no_evidence_on_a_model_is_neither_for_it_nor_against_it():
    x, y = Player(id="x_v1", generation=1), Player(id="y_v1", generation=1)
    ballot = Ballot(actor="app", project="p", scores=[Score(a=x, b=y, a_wins=2, b_wins=3)], no_evidence_on=[x.id])
    tally = Tally().plus([ballot], {})
    assert [each.tolist() for each in tally.head_to_head([x, y])] == [[[0, 0], [3, 0]], [[0, 0], [2, 0]]]
    assert not np.any(tally.plus([ballot.withdrawal("admin")], {}).head_to_head([x, y]))


def test_a_users_name_is_stored_nowhere_and_nobody_else_votes_on_their_battle(ring):
    project, [model, _] = ring.project(2)
    app, name = ring.app(project), f"{unique()}@example.com"
    battle = app.battle(prompt="hi", user=name)
    with pytest.raises(Forbidden, match="another user's"):
        app.vote(battle["id"], "a", user="someone else")
    app.vote(battle["id"], "a")
    app.feedback(app.chat(model, "hi", user=name).id, "up", user=name)
    assert ring.client.void_votes(user=name) == {"withdrawn": 2, "repeated": 0}

    async def everything():
        streams = (*STREAMS, *(bucket.stream for bucket in BUCKETS))
        return [f"{each}" for stream in streams async for each in ring.site.yard.bus.all_of(stream, ">")]

    stored = "".join(ring.site.call(everything)) + ring.gateway.log.read_text()
    assert name not in stored and battle["id"] not in stored and battle["id"][:32] in stored


def test_a_thumb_finds_the_model_behind_an_alias_on_any_replica_and_can_be_changed(ring):
    project, [old, new] = ring.project(2)
    ring.client.set_alias(project, old)
    app = ring.app(project)
    reply, streamed = app.chat(project, "hi"), next(app.stream_chat(project, "hi"))
    ring.client.set_alias(project, new, force=True)

    assert ring.site.replica().client.feedback(reply.id, "up", user="al")["model"] == old
    for id, thumb, user in [(reply.id, "up", "al"), (reply.id, "up", "bo"), (streamed.id, "up", "al")]:
        app.feedback(id, thumb, user=user)
    thumbs(ring, project, old, (3, 0))
    app.feedback(reply.id, "down", user="al")
    thumbs(ring, project, old, (2, 1))
    assert [ring.client.void_votes(user="al", project=project) for _ in range(2)] == [
        {"withdrawn": 2, "repeated": 0},
        {"withdrawn": 0, "repeated": 2},
    ]
    thumbs(ring, project, old, (1, 0))


def test_an_app_gives_feedback_only_on_a_reply_that_was_issued(ring):
    (project, [model, other]), (_, [stranger]) = ring.project(2), ring.project(1)
    app = ring.app(project)
    id = app.chat(model, "hi").id
    for error, body in [
        (NotFound, {"reply_id": id.replace(model, other)}),
        (NotFound, {"reply_id": "chatcmpl-1", "model": model}),
        (InvalidInput, {"model": model}),
        (InvalidInput, {"reply_id": id, "model": other}),
        (InvalidInput, {"reply_id": id, "index": 1}),
        (Forbidden, {"reply_id": ring.client.chat(stranger, "hi").id}),
    ]:
        with pytest.raises(error):
            app.request("POST", "/feedback", json=body | {"thumbs": "up"})


def test_a_model_that_never_served_takes_no_vote_or_thumb(ring):
    project, [served, stopped] = ring.project(2)
    ring.client.wait(ring.client.deactivate(stopped).id)
    assert ring.vote(results(served, stopped, 1))["imported"] == 1
    failed = ring.gateway.deploy(project=project, labels={"stress": "fail"})
    for path, body in [("/votes", results(served, failed, 1)), ("/feedback", {"model": failed, "thumbs": "up"})]:
        with pytest.raises(InvalidInput, match="never been deployed"):
            ring.client.request("POST", path, json=body)


def test_voiding_a_user_or_a_key_leaves_the_ratings_as_if_they_had_never_voted(ring):
    project, [x, y] = ring.project(2)
    ring.sign([x, y])
    name, honest = unique(), ring.app(project)
    leaked = ring.gateway.client_with(ring.gateway.key("app", name))
    for winner, loser in [(x, y), (x, y), (y, x)]:
        prefer(honest, winner, loser, user="al")
    before = ring.board(project, votes=3)
    voided = [prefer(client, y, x, user=user) for client, user in [(honest, name), (leaked, "bo"), (leaked, None)] * 7]
    ring.board(project, votes=3 + 5 + 5 + 7)

    with pytest.raises(NotFound):
        ring.gateway.client_with(ring.gateway.key("admin", projects=["other"])).void_votes(key=name)
    assert ring.client.void_votes(user=name) == {"withdrawn": 7, "repeated": 0}
    assert ring.client.void_votes(key=name) == {"withdrawn": 14, "repeated": 0}
    assert not honest.vote(voided[0]["id"], voided[0]["winner"])["counted"]
    assert ring.board(project, votes=3) == before


def test_a_voided_judge_leaves_its_prompts_to_another(ring):
    project, [x, y] = ring.project(2)

    def judge(name, winner):
        seen = {"prompt": [{"role": "user", "content": "hi"}], "a_reply": "a", "b_reply": "b", "reason": ""}
        vote = seen | {"judge": name, "a": x, "b": y, "winner": winner}
        return ring.client.request("POST", "/arena/votes", json=vote)["counted"]

    assert judge("bad", "a") and not judge("good", "b")
    ring.client.void_votes(judge="bad", project=project)
    assert ring.client.request("POST", "/arena/runs", json={"project": project})["pairs"][0]["prompts"] == []
    assert judge("good", "b") and not judge("good", "b")
    until(lambda: ring.client.leaderboard(project, source="judge")["judges"] == {"good": 1})
    assert ring.board(project, votes=1, source="judge")[y]["wins"] == 1


def test_an_entrants_vote_on_their_own_model_does_not_count_and_the_leaderboard_names_owners(ring):
    (project, [x, y]), name = ring.project(2), unique()
    entrant = ring.gateway.client_with(ring.gateway.key("developer", name))
    own = entrant.wait(entrant.submit({"model_repo": "acme/tiny", "project": project}).id).id
    ring.sign([x, y, own])
    assert [prefer(entrant, *pair)["counted"] for pair in [(own, x), (x, own), (x, y)]] == [False, False, True]
    passed_on = entrant.battle(models=[own, x], prompt="hi")
    assert not ring.app(project).vote(passed_on["id"], "a")["counted"]
    assert not entrant.vote(ring.client.battle(models=[own, x], prompt="hi")["id"], "a")["counted"]
    rows = ring.board(project, votes=1)
    assert [(rows[model]["owner"], rows[model]["battles"]) for model in (x, own)] == [("admin", 1), (name, 0)]


def test_a_names_versions_belong_to_its_first_owner(ring):
    name, other = unique(), unique()
    first, second = (ring.gateway.client_with(ring.gateway.key("developer", each)) for each in (unique(), other))
    named, unnamed = {"model_repo": "acme/tiny", "model_name": name}, {"model_repo": name}
    assert first.submit(named).id == f"{name}_v1"
    with pytest.raises(Conflict, match="belongs to someone else") as refused:
        second.submit(named | {"model_name": name.upper()})
    assert refused.value.code == "name_taken"
    assert second.submit(unnamed).id == f"{other}-{name}_v1"
    assert [client.submit(unnamed).id for client in (ring.client, first)] == [f"{name}_v2", f"{name}_v3"]
