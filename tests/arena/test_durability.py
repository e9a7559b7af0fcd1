import json
from pathlib import Path

import pytest

from modelyard._bus.topology import ARENA, VOTES
from modelyard._domain.votes import Ballot, Player, Score, Thumb, vote_subject
from modelyard_arena import snapshot
from modelyard_arena.counting import SNAPSHOT_EVERY_MESSAGES, Counting
from tests.arena.ring import open_ring, results, rout
from tests.support.waiting import eventually, until

X, Y = Player(id="x_v1", generation=1), Player(id="y_v1", generation=2)
SAMPLES = Path(__file__).parent / "votes-v1.jsonl"


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Without an arena: each test starts and stops its own."""
    with open_ring(tmp_path_factory.mktemp("ring")) as opened:
        yield opened


def test_votes_are_taken_while_no_arena_runs_and_a_dry_run_only_reports(ring):
    project, [best, loser] = ring.project(2)
    ring.vote(rout(loser, [best]))
    assert ring.http.get("/leaderboard").json()["error"]["code"] == "arena_unavailable"

    arena = ring.start_arena(retirement="dry-run", retirement_keep=1)
    other_project, [rival, accused] = ring.project(2)
    mistake = ring.vote(rout(accused, [rival]))["id"]
    until(lambda: ring.board(other_project)[accused]["would_retire"])
    ring.client.request("POST", "/votes/void", json={"import": mistake})
    until(lambda: not ring.board(other_project)[accused]["would_retire"])
    report = until(lambda: ring.board(project)[loser]["would_retire"])
    ring.stop(arena)
    arena = ring.start_arena(retirement="off", retirement_keep=1)
    ring.vote(results(best, loser, 1))
    assert ring.board(project, votes=46)[loser]["would_retire"] == report
    ring.stop(arena)
    assert "won 5 and lost 40" in report and ring.retirement_requests(loser) == []

    arena = ring.start_arena(retirement_keep=1)
    assert "won 5 and lost 41" in ring.retired(loser).reason
    ring.stop(arena)


def test_two_replicas_agree_outlive_a_nats_outage_and_retire_a_model_once(ring):
    project, [*best, loser] = ring.project(4)
    first, second = ring.start_arena(), ring.start_arena()
    ring.vote(results(best[0], best[1], 6, 4))
    ring.board(project, votes=10)
    battle = ring.client.request("POST", "/battles", json={"models": best[:2], "prompt": "hi"})

    ring.site.nats.kill()
    assert ring.http.post(f"/battles/{battle['id']}/vote", json={"winner": "tie"}).status_code == 503
    ring.site.nats.start()
    until(lambda: ring.http.post(f"/battles/{battle['id']}/vote", json={"winner": "tie"}).is_success)
    ring.vote(rout(loser, best))
    until(lambda: ring.http.get(f"/submissions/{loser}").json().get("status") == "inactive")

    boards = [ring.board(project, votes=146) for _ in range(10)]
    ring.stop(first)
    assert all(board == ring.board(project, votes=146) for board in boards)
    ring.stop(second)
    assert len(ring.retirement_requests(loser)) == 1


async def cast(bus, count, prefix="first"):
    ballot = Ballot(actor="test", project="p", scores=[Score(a=X, b=Y, a_wins=1)], thumbs=[Thumb(id=X.id, up=True)])
    for number in range(count):
        await bus.append(vote_subject("battle", f"{prefix}-{number}"), ballot.model_dump_json().encode())


async def started(bus):
    counting = Counting(bus)
    await counting.catch_up()
    return counting


async def take_snapshot(yard):
    counting = await started(yard.bus)
    following = yard.start("arena", lambda _: counting.follow())
    end = await yard.bus.last_seq(VOTES)

    async def is_saved():
        return (await snapshot.load(yard.bus)).position == end

    await eventually(is_saved)
    await yard.stop(following)


async def test_a_start_reads_only_the_votes_since_the_snapshot(yard):
    await cast(yard.bus, SNAPSHOT_EVERY_MESSAGES)
    await take_snapshot(yard)
    await cast(yard.bus, 3, "later")
    await yard.bus.js.purge_stream(VOTES.name, seq=SNAPSHOT_EVERY_MESSAGES)

    board = (await started(yard.bus)).board("p")
    assert board.votes == board.tally.thumbs_up[X.id] == SNAPSHOT_EVERY_MESSAGES + 3
    assert board.line_up([X, Y]).lost[1, 0] == board.votes


async def test_a_snapshot_that_is_damaged_or_ahead_of_the_stream_is_not_believed(yard):
    bus = yard.bus
    await cast(bus, 5)
    tallies = {"p": (await started(bus)).board("p").tally}
    for position in (4, 5):
        await snapshot.save(bus, snapshot.Snapshot(position, vote_subject("battle", f"first-{position - 1}"), tallies))
    [part] = [key for key in await bus.keys(ARENA) if key != "snapshot"]
    assert (await snapshot.load(bus)).position == 5

    whole = (await bus.get(ARENA, part)).data
    await bus.put(ARENA, part, whole[:-1])
    assert (await snapshot.load(bus)).position == 0 and (await started(bus)).board("p").votes == 5

    await bus.put(ARENA, part, whole)
    await bus.js.purge_stream(VOTES.name)
    await cast(bus, 2, "restored")
    assert (await started(bus)).board("p").votes == 2


async def test_a_version_1_snapshot_is_rebuilt_from_the_votes(yard):
    await cast(yard.bus, 5)
    await snapshot.save(yard.bus, snapshot.Snapshot(5, vote_subject("battle", "first-4"), {}))
    pointer = json.loads((await yard.bus.get(ARENA, "snapshot")).data) | {"format_version": 1}
    await yard.bus.put(ARENA, "snapshot", json.dumps(pointer).encode())
    assert (await started(yard.bus)).board("p").votes == 5


async def test_version_1_votes_are_read_and_an_unreadable_one_stops_nothing(yard):
    lines = SAMPLES.read_bytes().splitlines()
    with_a_later_field = lines[0].replace(b"{", b'{"weight": 2, ', 1)
    for number, line in enumerate([b"not a vote", *lines, with_a_later_field]):
        await yard.bus.append(vote_subject("import", str(number)), line)

    board = (await started(yard.bus)).board("default")
    assert (board.votes, board.tally.thumbs_down["y_v1"]) == (12, 1)
    assert board.line_up([X, Y]).won.tolist() == [[0, 8], [3, 0]]
