"""LMArena's exports."""

import io
import json

import pytest

from modelyard import InvalidInput
from modelyard_cli.vote_file import VoteFile

ONE_HOT = "id,model_a,model_b,prompt,prompt,winner_model_a,winner_model_b,winner_tie\n"
COUNTS = {("x_v1", "y_v1", "a"): 1, ("x_v1", "y_v1", "b"): 2, ("x_v1", "y_v1", "tie"): 1}


def read(text):
    return VoteFile.read(io.BytesIO(text.encode()))


def json_lines(*results):
    return "\n".join(json.dumps({"model_a": "x_v1", "model_b": "y_v1", **result}) for result in results)


def flags(a, b, tie):
    return {"winner_model_a": a, "winner_model_b": b, "winner_tie": tie}


@pytest.mark.parametrize(
    "text",
    [
        json_lines(*({"winner": word} for word in ("model_a", "model_b", "model_b", "both_bad"))),
        json_lines(flags(1, 0, 0), flags(False, True, False), flags(0.0, 1.0, 0.0), flags(0, 0, 1) | {"winner": "tie"}),
        ONE_HOT + "".join(f'7,x_v1,y_v1,"{"x" * 220_000}",Hi,{row}\n' for row in ("1,0,0", "0,1,0", ",TRUE,", "0,0,1")),
    ],
    ids=["both_bad", "one-hot JSON", "one-hot CSV"],
)
def test_each_form_gives_the_same_votes_and_is_known_as_the_same_file(text):
    votes = read(text)
    assert votes.counts == COUNTS
    assert votes.checksum == read("a,b,winner\n" + "".join(f"x_v1,y_v1,{w}\n" for w in ("a", "b", "b", "tie"))).checksum


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ONE_HOT + "7,x_v1,y_v1,,,1,1,0", "line 2: .* must give one result, and give 2"),
        (ONE_HOT + "7,x_v1,y_v1,,,0,0,0", "line 2: .* and give 0"),
        (ONE_HOT + "7,x_v1,y_v1,,,0.6,0.3,0.1", "line 2: winner_model_a is '0.6'"),
        (json_lines(flags(1, 0, 0) | {"winner": "model_b"}), "winner_tie, winner must give one result"),
        ("a,b,winner,count,count\nx_v1,y_v1,a,1,2", "the column count appears twice"),
    ],
)
def test_a_row_that_does_not_say_who_won_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(text)
