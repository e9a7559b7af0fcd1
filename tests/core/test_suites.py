"""Reading a quality suite, and scoring a reply against a row."""

import json

import pytest

from modelyard import InvalidInput
from modelyard._domain import matching
from modelyard._domain.suite import MOST_ROWS
from modelyard._domain.suite_file import parse_suite
from modelyard._store.suites import built_in_suite

PERSON = {
    "$defs": {"age": {"type": "integer"}},
    "properties": {"age": {"$ref": "#/$defs/age"}},
    "required": ["age"],
    "type": "object",
}


def suite_of(*rows):
    return parse_suite("mine", "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows).encode())


@pytest.mark.parametrize(
    ("match", "expected", "reply", "score"),
    [
        ("contains", ["Paris", "Lyon"], "It is LYON.", 1),
        ("contains", "don't know", "I don\u2019t\n know", 1),
        ("contains", "Straße", "STRASSE", 1),
        ("contains", 42, "It is 41", 0),
        ("exact", "Yes", " Yes\n", 1),
        ("exact", "Yes", "yes", 0),
        ("exact", True, "true", 1),
        ("regex", r"^\d{3}$", "123\n", 1),
        ("regex", "[1,2]", "3", 0),
        ("number", 1200.5, "3 x 400 and a half is $1,200.50.", 1),
        ("number", "4", "4 is wrong, it is 14", 0),
        ("number", -3, "2 - 5 = \u22123", 1),
        ("number", 3, "pages 2-3", 1),
        ("number", 0.5, "about .5", 1),
        ("number", 5, "It is...5", 1),
        ("number", 4, "four", 0),
        ("number", 0.75, "It is 3/4.", 1),
        ("number", 150000, "1.5E5", 1),
        ("number", -5, "You have -$5", 1),
        ("json_schema", {"format": "date"}, '"soon"', 0),
        ("json_schema", PERSON, '{"age": 3}', 1),
        ("json_schema", json.dumps(PERSON), '{"age": "3"}', 0),
        ("json_schema", {"type": "number"}, "NaN", 0),
        ("json_schema", PERSON, "[" * 5000, 0),
        ("overlap", "The cat sat down.", "the cat, the hat", 0.5),
        ("overlap", "今天天气好", "今天下雨了", 0.4),
        ("overlap", "Hello", "", 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_reply_scores_by_its_rows_match(match, expected, reply, score):
    [row] = suite_of({"message": "Hi", "match": match, "expected": expected}).rows
    assert matching.score(row.match, row.expected, reply) == score


def test_the_same_rows_are_the_same_version_however_they_are_saved():
    rows = [
        {"message": "Hi", "system": "Be brief", "expected": ["a", "1"], "max_tokens": 9},
        {"id": 7, "prompt": "Age?", "expected": PERSON, "match": "json_schema"},
    ]
    schema = json.dumps(PERSON).replace('"', '""')
    csv = (
        "\ufeffID;System;Message;Expected;Match;Max tokens\r\n"
        ';Be brief;Hi;"[""a"", ""1""]";;9\r\n'
        f'7;;Age?;"{schema}";JSON_schema;\r\n'
    )
    assert suite_of(*rows) == suite_of(json.dumps(rows, indent=2)) == suite_of(csv)
    assert suite_of(*rows).version != suite_of(rows[0] | {"expected": "a"}, rows[1]).version
    assert suite_of({"message": "Hi", "expected": '["a"]'}).rows[0].expected == ['["a"]']
    assert suite_of("message,expected", 'Sort them,"[1, 2]"').rows[0].expected == ["[1, 2]"]


def test_a_fine_tuning_row_is_asked_without_its_last_message_which_is_matched_by_overlap():
    asked = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "Who are you?"},
    ]
    answer = {"role": "assistant", "content": [{"type": "text", "text": "A bot. " * 200}], "weight": 1}
    [row] = suite_of({"messages": [*asked, answer], "parallel_tool_calls": False, "tools": []}).rows
    assert (row.conversation.as_messages(), row.match, row.is_persona) == (asked, "overlap", False)
    assert (row.expected, row.max_tokens) == (["A bot. " * 200], 700)


@pytest.mark.parametrize("copy", [{"prompt": "Hi"}, {"text": "<user>Hi<bot><think>Hm</think> Hello"}])
def test_a_data_sets_copies_of_its_messages_and_its_reasoning_are_not_asked_or_expected(copy):
    def messages(answer):
        return {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]}

    assert suite_of(messages("<think>Hm</think> Hello") | copy) == suite_of(messages("Hello"))
    assert suite_of(messages("...")).rows[0].match == "exact"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"answer": "Paris", "match": "exact"}, "expected is missing"),
        ({"expected": []}, "expected is missing"),
        ({"expected": ["a", " "]}, "cannot be blank"),
        ({"expected": {"type": "object"}}, "set match to json_schema"),
        ({"expected": "a", "match": "similar"}, "match: Input should be 'contains'"),
        ({"expected": "1,5", "match": "number"}, "not a number"),
        ({"expected": "...", "match": "overlap"}, "no words"),
        ({"expected": "a{99999999999}", "match": "regex"}, "not a regular expression"),
        ({"expected": "5", "match": "json_schema"}, "not a JSON schema"),
        ({"expected": {"type": "thing"}, "match": "json_schema"}, "not a JSON schema"),
        ({"expected": {"items": {"$ref": "http://127.0.0.1:9/s"}}, "match": "json_schema"}, "none is fetched"),
        ({"expected": {"$ref": "#/$defs/absent"}, "match": "json_schema"}, "is not in this schema"),
        ({"expected": {"name": "Anna"}, "match": "json_schema"}, "any reply would fit"),
        ({"expected": 1.10, "match": "exact"}, "put it in quotes"),
        ({"expected": "a", "max_tokens": 0}, "max_tokens"),
        ({"expected": "a", "id": "first"}, "line 1 has the same"),
        ({"expected": "a", "messages": [{"role": "tool", "content": "3"}]}, "tool calls"),
        ({"expected": "a", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_row_is_refused_with_its_line_and_the_cause(row, cause):
    with pytest.raises(InvalidInput, match=r"^line 3: ") as raised:
        suite_of({"id": "first", "message": "Hi", "expected": "a"}, "", {"message": "Hi"} | row)
    assert cause in raised.value.message


def test_a_suite_has_stated_limits():
    with pytest.raises(InvalidInput, match="50,000 rows"):
        suite_of("message,expected", *["Hi,a"] * (MOST_ROWS + 1))
    with pytest.raises(InvalidInput, match="line 102: category"):
        suite_of("message,expected,category", *(f"Hi,a,c{n}" for n in range(101)))
    with pytest.raises(InvalidInput, match="no rows"):
        suite_of("message,expected")


def test_the_built_in_sample_has_every_category_and_repeating_the_question_does_not_pass():
    rows = built_in_suite().rows
    assert len(rows) == 100 and len({row.conversation.category for row in rows[:40]}) == 6
    for reply in (lambda row: row.conversation.last_message, lambda _: ""):
        assert sum(matching.score(row.match, row.expected, reply(row)) for row in rows) <= 3
