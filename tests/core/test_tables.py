import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelyard import InvalidInput
from modelyard._domain.tables import LARGEST_FILE, LONGEST_ROW, read_rows, write_csv

ROWS = [{"model_a": "x", "note": "café, 1;2"}, {"model_a": "y", "note": "two\nlines"}]
CSV = 'model_a,note\nx,"café, 1;2"\ny,"two\nlines"\n'
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def rows_of(data, required, most_rows=10**6):
    return list(read_rows(io.BytesIO(data), required, most_rows))


@pytest.mark.parametrize(
    "data",
    [
        *(text.encode(encoding) for text in (CSV, JSON_LINES) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        CSV.replace("\n", "\r\n").encode(),
        'sep=;\nModel A; NOTE \nx; "café, 1;2"\n;\ny;"two\nlines"'.encode(),
        'Votes, week 3\n\nmodel-a\tnote\t\nx\tcafé, 1;2\t\ny\t"two\nlines"\t\n'.encode(),
        CSV.replace("\ny", "\nmodel_a,note\ny").encode(),
        JSON_LINES.replace("\n", "\r\n\r\n").replace("model_a", "Model_A").encode(),
        json.dumps(ROWS, indent=2).encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(data):
    assert [row for _, row in rows_of(data, ["model_a", "note"])] == ROWS


def test_rows_carry_the_number_of_their_first_line():
    assert [line for line, _ in rows_of(b'Title\n\na,b\n1,"x\ny"\n\n2,z\n', ["a"])] == [4, 7]
    assert [line for line, _ in rows_of(b'\n{"a":\n1}\n\n{"a": "\xe2\x80\xa8"}\n{"a": 3}', ["a"])] == [2, 5, 6]


def test_in_a_single_column_commas_are_text():
    assert rows_of(b'text\nHi, you; there\n"Yes, quoted"\n', [("message", "text")]) == [
        (2, {"text": "Hi, you; there"}),
        (3, {"text": "Yes, quoted"}),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": 1, "b": 2}\n{"a": 1, "b":\n{"a": 1, "b": 2}\n', "line 2: this is not JSON"),
        (b'{"a": 1, "b": 2}\n[1]\n', "line 2: each row must be a JSON object"),
        (b'{"a": 1, "b": 2}\n\n{"a": 1}\n', "line 3: b is missing"),
        (b'{"a": "\\ud800", "b": 2}', "line 1: this is not JSON"),
        (b'{"a": ' + b"[" * 5000, "line 1: this is not JSON"),
        (b"a,b\n1,2\n1,2,3\n", "line 3: 3 cells under 2 columns"),
        (b"a,b,\n1,Hi, you\n", "line 2: 3 cells under 2 columns"),
        (b'[{"a": 1, "b": 2},\n{"a": 1, "b": 2},\n', "line 2: .* ends before the array"),
        (b"```csv\na,b\n1,2\n```", "remove the Markdown fence"),
        (b'a,b\n1,"open\n2,3\n', "line 2: a quote is unmatched"),
        (b'# votes\n{"a": 1, "b": 2}\n', "line 1: this is not JSON"),
        (b"a,b\n1\n", "line 2: b is missing"),
        (b"a,b,A\n1,2,3\n", "line 1: the column a appears twice"),
        (b"a,c\n1,2\n", "a header that has a and b"),
        (b"PK\x03\x04\x00\x00", "neither JSON Lines nor CSV"),
        (b"a,b\n1,2\x00\n", "line 2: .* NUL byte"),
        ("a,b\n1,Привет\n".encode("cp1251"), "line 2: this is not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(data, message):
    with pytest.raises(InvalidInput, match=message):
        rows_of(data, ["a", "b"])


def test_a_file_past_the_limit_is_refused_without_being_read_to_its_end(tmp_path):
    with open(tmp_path / "huge.csv", "wb+") as file:
        file.truncate(2 * 2**30)
        with pytest.raises(InvalidInput, match="over the limit of 128 MiB"):
            next(read_rows(file, ["a"], 10))
        assert file.tell() == LARGEST_FILE + 1


@pytest.mark.parametrize(
    ("start", "piece", "end", "cause"),
    [
        ("a\n", "1\n", "", "over the limit of 3 rows"),
        ("a,b\n1", ",,,", "", "line 2: this row is over the limit"),
        ('{"a": 1}\n{"a": [', "{},", "1]}", "line 2: this row is over the limit"),
        ('{"a": "', "xyz", '"}', "line 1: this row is over the limit"),
    ],
)
def test_too_many_rows_and_too_long_a_row_are_refused(start, piece, end, cause):
    with pytest.raises(InvalidInput, match=cause):
        rows_of((start + piece * LONGEST_ROW + end).encode(), ["a"], most_rows=3)


def test_a_wide_header_over_many_rows_and_an_array_on_one_long_line_are_read():
    wide = "a," + ",".join(f"c{number}" for number in range(100_000)) + "\n1" * 20_000
    assert len(rows_of(wide.encode(), ["a"])) == 20_000
    rows = [{"a": f"{number:0999}"} for number in range(4000)]
    assert [row for _, row in rows_of(json.dumps(rows).encode(), ["a"])] == rows


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text('ab,;"\n\t{}[]:1 ', max_size=30))
def test_any_text_is_read_or_refused_cleanly(text):
    try:
        assert all("a" in row for _, row in rows_of(text.encode(), ["a"]))
    except InvalidInput as error:
        assert error.code == "invalid_table"


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    written = write_csv(["=h"], [["=1+1"], ["+x"], ["-x"], ["@x"], [" =x"], ["\tx"], [-1.5], ["a,=b"]])
    cells = [cell for [cell] in csv.reader(io.StringIO(written))]
    assert cells == ["'=h", "'=1+1", "'+x", "'-x", "'@x", "' =x", "'\tx", "-1.5", "a,=b"]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ["x;=1+1", "x; @y", 'x;"=1+1"', "x\t=1+1", "x\n=1+1", " \n=1+1"])
def test_no_formula_begins_inside_a_text_whatever_the_spreadsheet_splits_at(text, delimiter):
    rows = csv.reader(io.StringIO(write_csv(["id", "reason"], [["x_v1", text]])), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.lstrip(' "').startswith(("=", "@"))]


@pytest.mark.parametrize(
    "text",
    [
        f'a,chat,chat,b\n1,"{"x" * 220_000}",\0,2\n',
        json.dumps({"a": "1", "chat": "half an emoji \ud83d", "tree": json.loads("[" * 40 + "]" * 40), "b": "2"}),
    ],
    ids=["csv", "json"],
)
def test_a_column_that_nobody_reads_may_hold_anything(text):
    assert [row for _, row in read_rows(io.BytesIO(text.encode()), ["a"], 9, optional=["b"])] == [{"a": "1", "b": "2"}]
