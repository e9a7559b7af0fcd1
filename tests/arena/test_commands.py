import csv
import io
import json
import subprocess

import pytest

from modelyard import InvalidInput
from modelyard_cli.vote_file import VoteFile, request_bodies
from tests.arena.ring import rout
from tests.gateway.site import ADMIN_KEY
from tests.support.stack import COMMAND, environment

CLEAN = "a,b,winner\nx_v1,y_v1,a\nx_v1,y_v1,a\ny_v1,x_v1,a\nx_v1,y_v1,tie\n"
COUNTS = {("x_v1", "y_v1", "a"): 2, ("x_v1", "y_v1", "b"): 1, ("x_v1", "y_v1", "tie"): 1}


def parse(data):
    return VoteFile.read(io.BytesIO(data))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        f"Votes of week 51;;\n;;\n{CLEAN.upper().replace(',', '; ')}\n;;\n".encode(),
        b"Model A,Model B,Winner,Count,Note\nx_v1,y_v1,x_v1,2,ok\nx_v1,y_v1,Model B,1,\ny_v1,x_v1,tie (bothbad),1.0,\n",
        "\n\n".join(json.dumps(row) for row in csv.DictReader(io.StringIO(CLEAN))).encode(),
        json.dumps(list(csv.DictReader(io.StringIO(CLEAN))), indent=2).encode(),
    ],
)
def test_a_vote_file_reads_the_same_however_it_was_saved(saved):
    assert parse(saved).counts == COUNTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there are no votes"),
        ("left,right,winner\nx_v1,y_v1,a", "header that has a or model_a"),
        (f"{CLEAN}x_v1,y_v1,", "line 6: winner is empty"),
        (f"{CLEAN}x_v1,y_v1,z_v1", "line 6: winner is 'z_v1'"),
        (f"{CLEAN}x_v1,x_v1,a", "line 6: x_v1 is on both sides"),
        ('{"a": "gpt 2", "b": null, "winner": "a"}', "line 1: a is 'gpt 2'"),
        ("a,b,winner,count\nx_v1,y_v1,a,", "line 2: count is empty"),
        ("a;b;winner;count\nx_v1;y_v1;a;1.000", "line 2: count is '1.000'"),
    ],
)
def test_a_bad_vote_file_names_the_line_and_the_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse(text.encode())


def test_the_checksum_that_names_an_import_never_changes_and_tells_equal_totals_apart():
    header, *lines = CLEAN.splitlines()
    reordered = parse("\n".join([header, *reversed(lines)]).encode())
    assert parse(CLEAN.encode()).checksum[:12] == "14be516cfc4d" != reordered.checksum[:12]


def test_a_long_file_is_split_between_pairs_only():
    votes = parse(f"{CLEAN}x_v1,z_v1,a\nz_v1,x_v1,a\n".encode())
    assert [{vote["b"] for vote in body} for body in request_bodies(votes.counts, size=2)] == [{"y_v1"}, {"z_v1"}]


def test_a_file_is_imported_whole_and_once_and_the_leaderboard_shows_it(ring, tmp_path):
    def run(*arguments):
        env = environment(tmp_path, {"COLUMNS": "1000"}, gateway_url=ring.gateway.url, api_key=ADMIN_KEY)
        return subprocess.run([*COMMAND, *arguments], env=env, capture_output=True, text=True, cwd=tmp_path)

    project, [x, y] = ring.project(2)
    votes = CLEAN.replace("y_v1", y).replace("x_v1", x)
    (tmp_path / "good.csv").write_text(votes)
    (tmp_path / "saved-again.csv").write_bytes(votes.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "bad.csv").write_text(f"{votes}{x},nobody_v1,a\n")

    refused = run("votes", "import", "bad.csv")
    assert (refused.returncode, refused.stderr) == (1, "error: bad.csv: line 6: there is no submission nobody_v1\n")
    added, named = run("votes", "import", "good.csv").stdout.splitlines()
    again = json.loads(run("votes", "import", "saved-again.csv", "--json").stdout)
    assert (added, again) == ("Votes added: 4", {"id": named.removeprefix("Import: "), "imported": 0, "repeated": 4})

    rows = list(ring.board(project, votes=4).values())
    assert json.loads(run("leaderboard", "--project", project, "--json").stdout)["items"] == rows
    lines = csv.DictReader(io.StringIO(run("leaderboard", "--project", project, "--csv").stdout))
    assert [(line["id"], line["win_ratio"]) for line in lines] == [(x, "0.625"), (y, "0.375")]
    newcomer = ring.gateway.deploy(project=project)
    ring.vote(rout(y, [x, ring.gateway.deploy(project=project), ring.gateway.deploy(project=project)]))
    evidence = ring.retired(y).reason
    *_, first, retired, unrated, note = (
        line.split() for line in run("leaderboard", "--project", project).stdout.splitlines()
    )
    assert (first[1], retired[:2], unrated[:3]) == ("deployed", [y, "retired"], [newcomer, "deployed", "unrated"])
    assert note == f"{y} was {evidence}".split()
