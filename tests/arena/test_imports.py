"""Files that grow, move and resemble each other, imported by the command in this process."""

import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import pytest
from structlog.testing import capture_logs
from typer.testing import CliRunner

from modelyard import Conflict, Unavailable
from modelyard_cli.commands import votes
from modelyard_cli.vote_file import VoteFile, request_bodies
from tests.gateway.site import ADMIN_KEY, unique


class Files:
    def __init__(self, ring, folder):
        self.ring, self.folder = ring, folder
        self.project, models = ring.project(3)
        self._pairs, self._random = list(combinations(models, 2)), random.Random(0)

    def rows(self, count):
        return [(*self._random.choice(self._pairs), self._random.choice(["a", "b", "tie"])) for _ in range(count)]

    def write(self, rows, name):
        (self.folder / name).write_text("\n".join(map(",".join, [("a", "b", "winner"), *rows])))
        return self.folder / name

    def run(self, *arguments, key=ADMIN_KEY):
        env = {"MODELYARD_GATEWAY_URL": self.ring.gateway.url, "MODELYARD_API_KEY": key}
        with capture_logs():  # The services run in this process too, and would log to the same output.
            return CliRunner().invoke(votes.app, list(map(str, arguments)), env=env, catch_exceptions=False).stdout

    def send(self, rows, name="votes.csv", *flags, **options):
        self.last = json.loads(self.run("import", self.write(rows, name), "--json", *flags, **options))
        assert self.last["imported"] + self.last["repeated"] == len(rows)
        return self.last["imported"]

    def hold(self, count):
        return self.ring.board(self.project, votes=count)


@pytest.fixture
def files(ring, tmp_path):
    return Files(ring, tmp_path)


def test_each_row_of_a_growing_file_counts_once(files):
    rows = files.rows(63)
    assert [files.send(rows[:end]) for end in (60, 61, 63, 63, 61)] == [60, 1, 2, 0, 0]
    rows += [rows[-1]] * 2
    assert files.send(rows, "renamed.csv", key=files.ring.gateway.key("admin")) == 2
    assert files.send(sorted(rows), "sorted.csv") == 0
    rows = sorted(rows + files.rows(100))
    assert files.send(rows) == 100
    assert files.send(rows + files.rows(5), "renamed-again.csv") == 5
    files.hold(170)


def test_different_files_about_the_same_models_all_count(files):
    assert [files.send(files.rows(count), f"week-{count}.csv") for count in (20, 21, 300)] == [20, 21, 300]
    files.hold(341)


def test_small_files_with_equal_totals_are_not_taken_for_each_other(files):
    [(a, b, _)] = files.rows(1)
    files.send([(a, b, winner) for winner in "aabab"], "monday.csv")
    with pytest.raises(Conflict, match="may or may not be that file"):
        files.send([(a, b, winner) for winner in "babaa"], "tuesday.csv")


def test_a_file_that_may_be_an_earlier_one_is_refused_until_it_is_named(files):
    rows = files.rows(40)
    files.send(rows)
    grown = sorted(rows + files.rows(9))
    with pytest.raises(Conflict, match="may or may not be that file") as refusal:
        files.send(grown, "other.csv")
    name = refusal.value.message.split("--request-id ")[1].split(".")[0]
    assert files.send(grown, "other.csv", "--request-id", name) == 9
    new_name = unique()
    assert [files.send(grown, "third.csv", "--request-id", new_name) for _ in range(2)] == [49, 0]
    files.hold(98)


@pytest.mark.parametrize("name", ["votes.csv", "corrected.csv"])
def test_a_corrected_file_is_refused_until_its_import_is_withdrawn(files, name):
    rows = files.rows(40)
    files.send([*rows, (*rows[0][:2], "a")])
    corrected = [*rows, (*rows[0][:2], "b")]
    with pytest.raises(Conflict, match="lacks some of the votes"):
        files.send(corrected, name)
    assert "Votes withdrawn: 41" in files.run("void", "--import", files.last["id"])
    assert files.last["id"] in files.run("imports")
    files.hold(0)
    assert [files.send(corrected, name) for _ in range(2)] == [41, 0]
    files.hold(41)


def test_withdrawing_one_import_of_a_file_leaves_its_others(files):
    rows = files.rows(50)
    files.send(rows[:40])
    files.send(rows)
    files.run("void", "--import", files.last["id"])
    files.hold(40)
    assert files.send(rows[:40] + files.rows(3)) == 3


@pytest.mark.parametrize("is_named", [False, True])
def test_a_file_that_version_0_1_imported_does_not_count_again(files, is_named):
    rows = files.rows(45)
    winners = [{"a": a, "b": b}.get(winner, winner) for a, b, winner in rows]
    lines = [f"{a} {b} {winner} 1\n" for (a, b, _), winner in zip(rows, winners, strict=True)]
    name = unique() if is_named else hashlib.sha256("".join(lines[:40]).encode()).hexdigest()
    for part, pair in enumerate(sorted({row[:2] for row in rows})):
        body = [{"a": a, "b": b, "winner": winner} for a, b, winner in rows[:40] if (a, b) == pair]
        files.ring.vote(body, request_id=f"{name}/{part}")
    flags = ["--request-id", name] * is_named
    assert [files.send(rows[:end], "votes.csv", *flags) for end in (40, 45, 45, 40)] == [0, 5, 0, 0]
    files.hold(45)


def test_an_import_in_several_requests_has_one_id_and_is_finished_after_an_interruption(files, monkeypatch):
    def only_the_first(counts):
        yield next(request_bodies(counts, size=1))
        raise Unavailable("the gateway went away")

    rows = files.rows(60)
    monkeypatch.setattr(votes, "request_bodies", only_the_first)
    with pytest.raises(Unavailable):
        files.send(rows[:50])
    monkeypatch.setattr(votes, "request_bodies", partial(request_bodies, size=1))
    with pytest.raises(Conflict, match="was interrupted"):
        files.send(rows)
    assert 0 < files.send(rows[:50]) < 50
    first = files.last["id"]
    assert files.send(rows) == 10
    files.hold(60)
    assert json.loads(files.run("void", "--import", first, "--json"))["withdrawn"] == 50


def test_imports_of_one_file_at_the_same_moment_count_each_row_once(files):
    rows = files.rows(60)

    def send(end):
        with files.write(rows[:end], f"{end}.csv").open("rb") as file:
            return votes._import(files.ring.client, VoteFile.read(file), "", None)[1]

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(send, (40, 50, 60))) == 60
    files.hold(60)
