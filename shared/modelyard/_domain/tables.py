"""JSON Lines and CSV as people really save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

from modelyard._domain.errors import InvalidInput
from modelyard._domain.text import decode_text, parse_json, read_limited

Row = tuple[int, dict[str, Any]]
# A column's name, or several names of which any one will do.
Column = str | tuple[str, ...]

LARGEST_FILE = 128 * 2**20
# In characters. Parsed, a row can take thirty times its length.
LONGEST_ROW = 2**20

_LINE = re.compile(r".+\n?|\n")
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
_BETWEEN_OBJECTS = re.compile(r"[\s,\ufeff]*")
_STARTS_AS_JSON = re.compile(r"\s*(\{|\[\s*[{\]])")
# A spreadsheet that splits at semicolons or tabs does not see our quotes, so a cell can also begin inside a text.
_FORMULA = re.compile(r'^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*"*[=+\-@\uff1d\uff0b\uff0d\uff20])')


class Cell(str):
    """The text of a CSV cell, which unlike a JSON string may stand for a list."""


def read_rows(
    file: BinaryIO, required: Sequence[Column], most_rows: int, optional: Iterable[str] = ()
) -> Iterator[Row]:
    """Each row with the number of its first line. Names come back as `lower_case`, and CSV cells as stripped text.

    Other columns than those named are left out, whatever they hold.
    """
    wanted = {*optional, *chain.from_iterable(map(_choices, required))}
    text = decode_text(read_limited(file, LARGEST_FILE))
    if not text or text.isspace():
        return
    if text.lstrip().startswith("```"):  # Its closing line would pass for a row.
        raise InvalidInput("remove the Markdown fence around it", code="invalid_table")
    rows = _json_rows(text, wanted) if _STARTS_AS_JSON.match(text) else _csv_rows(text, required, wanted)
    for line, row in islice(rows, most_rows):
        if missing := _missing(row, required):
            raise _bad_line(line, f"{missing} is missing")
        yield line, row
    if next(rows, None):
        raise InvalidInput(f"it is over the limit of {most_rows:,} rows", code="too_large")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    out = io.StringIO()
    csv.writer(out).writerows([_defused(cell) for cell in row] for row in (header, *rows))
    return out.getvalue()


def _defused(cell: object) -> object:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def _bad_line(line: int, problem: str) -> InvalidInput:
    return InvalidInput(f"line {line}: {problem}", code="invalid_table")


def _too_long(line: int) -> InvalidInput:
    return InvalidInput(f"line {line}: this row is over the limit of {LONGEST_ROW:,} characters", code="too_large")


def _column_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.replace("\ufeff", "").strip().lower())


def _choices(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _missing(names: Iterable[str], required: Sequence[Column]) -> str:
    return " and ".join(" or ".join(choice) for choice in map(_choices, required) if set(choice).isdisjoint(names))


def _json_rows(text: str, wanted: set[str]) -> Iterator[Row]:
    """Objects one after another, so that an array and pretty-printed objects read as well as JSON Lines."""
    if text.lstrip().startswith("["):
        if not (text := text.rstrip()).endswith("]"):
            raise _bad_line(text.count("\n") + 1, "this is not JSON: it ends before the array does")
        text = text.replace("[", " ", 1).removesuffix("]")
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    window, offset = "", -LONGEST_ROW
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if start - offset >= LONGEST_ROW:  # The decoder takes no end, so it is shown only a part of the text.
            window, offset = text[start : start + 2 * LONGEST_ROW], start
        try:
            value, length = decoder.raw_decode(window, start - offset)
        except (ValueError, RecursionError) as error:
            if _was_cut_off(error, start - offset) and offset + len(window) < len(text):
                raise _too_long(line) from None
            raise _bad_line(line, f"this is not JSON: {getattr(error, 'msg', error)}") from None
        if (end := offset + length) - start > LONGEST_ROW:
            raise _too_long(line)
        if not isinstance(value, dict):
            raise _bad_line(line, "each row must be a JSON object")
        row = {name: item for written, item in value.items() if (name := _column_name(written)) in wanted}
        try:
            yield line, parse_json(json.dumps(row))  # For its limits.
        except InvalidInput as error:
            raise _bad_line(line, error.message) from None


def _was_cut_off(error: Exception, start: int) -> bool:
    """The position of an unterminated string is where it begins."""
    return isinstance(error, json.JSONDecodeError) and (error.pos - start > LONGEST_ROW or "Unterminated" in error.msg)


def _csv_rows(text: str, required: Sequence[Column], wanted: set[str]) -> Iterator[Row]:
    headers = {mark: header for mark in _DELIMITERS if (header := _find_header(text, mark, required))}
    if not headers and "\n{" in text:
        yield from _json_rows(text, wanted)  # JSON Lines under a stray line, which the error will name.
        return
    if not headers:
        needed = _missing((), required)
        raise InvalidInput(f"this is neither JSON Lines nor CSV with a header that has {needed}", code="invalid_table")
    mark = max(headers, key=lambda mark: len(headers[mark][1]))
    header_line, names = headers[mark]
    if twice := next((name for name, times in Counter(names).items() if name in wanted and times > 1), None):
        raise _bad_line(header_line, f"the column {twice} appears twice")
    if len(names) == 1:
        mark = "\0"  # One column has no delimiter, so its commas belong to the text.
    columns = max(place for place, name in enumerate(names, 1) if name)  # Spreadsheets pad the header.
    for line, cells in _records(text, mark, strict=True, after=header_line):
        # Joined files repeat their header.
        if len(cells) != len(names) or any(_column_name(cell) != name for cell, name in zip(cells, names, strict=True)):
            yield line, _named(line, names, columns, cells, wanted)


def _find_header(text: str, delimiter: str, required: Sequence[Column]) -> tuple[int, list[str]] | None:
    for line, cells in islice(_records(text, delimiter, strict=False), _MAX_TITLE_ROWS):
        names = [_column_name(cell) for cell in cells]
        if not _missing(names, required):
            return line, names
    return None


def _records(text: str, delimiter: str, *, strict: bool, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    line, length = after + 1, 0

    def lines() -> Iterator[str]:
        nonlocal length
        for found in islice(_LINE.finditer(text), after, None):
            if (length := length + found.end() - found.start()) > LONGEST_ROW:
                raise _too_long(line)
            yield found[0]

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))  # The module has one limit for all its readers.
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line, length = after + reader.line_num + 1, 0
    except csv.Error:
        if strict:
            raise _bad_line(line, "a quote is unmatched; write a quote in a cell twice") from None


def _named(line: int, names: list[str], columns: int, cells: list[str], wanted: set[str]) -> dict[str, Any]:
    if any(cells[columns:]):
        remedy = "quote text that holds the delimiter, or name every column"
        raise _bad_line(line, f"{len(cells)} cells under {columns} columns; {remedy}")
    row = {name: Cell(cell) for name, cell in zip(names, cells, strict=False) if name in wanted}
    if any("\0" in cell for cell in row.values()):
        raise _bad_line(line, "this is not text, as it has a NUL byte")
    return row
