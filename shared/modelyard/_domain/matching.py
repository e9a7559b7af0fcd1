"""Scoring a reply against what a row expects, from 0 to 1."""

import functools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from modelyard._domain.errors import InvalidInput
from modelyard._domain.suite import Match

# These run a user's pattern, which may take for ever.
UNBOUNDED: tuple[Match, ...] = ("regex", "json_schema")

_NUMBER = re.compile(
    r"""(?:(?<![\w)]) (?P<sign>-) [$€£¥]?)?  # A hyphen after a word or a number joins or subtracts.
    (?P<value> (?: (?:\d{1,3}(?:,\d{3})+(?!\d) | \d+) (?:\.\d+)? | (?<![\w.])\.\d+ ) (?:e[-+]?\d{1,3}\b)? )
    (?: / (?P<divisor>[1-9]\d*) )?""",
    re.VERBOSE,
)
# Thai, kana and Chinese characters are written without spaces, so each counts as a word.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-")
_LONGEST_PATTERN = 16_384


def score(match: Match, expected: Sequence[str], reply: str) -> float:
    """By the expected answer that fits best."""
    return max(float(_SCORES[match](answer, reply.strip())) for answer in expected)


def check_expected(match: Match, answer: str) -> None:
    """Refuses an answer that no reply could be scored against."""
    if not answer.strip():
        raise InvalidInput("expected: an answer cannot be blank")
    if match in UNBOUNDED and len(answer) > _LONGEST_PATTERN:
        raise InvalidInput(f"expected: a regex or a schema may have {_LONGEST_PATTERN:,} characters")
    if match == "number" and not _NUMBER.fullmatch(_plain(answer)):
        raise InvalidInput("expected: this is not a number such as 42, -0.5 or 1,200.75")
    if match == "overlap" and not words(answer):
        raise InvalidInput("expected: this has no words to overlap with")
    try:
        if match == "regex":
            re.compile(answer)
        elif match == "json_schema":
            _validator(answer)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidInput(f"expected: this is not a regular expression or a schema: {error}") from None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def _last_number(text: str) -> Decimal | None:
    """The last one counts, as the working comes before it."""
    if not (found := _NUMBER.findall(_plain(text).replace("\u2044", "/"))):
        return None
    sign, value, divisor = found[-1]
    return Decimal(sign + value.replace(",", "")) / Decimal(divisor or 1)


def words(text: str) -> Counter[str]:
    unpunctuated = "".join(" " if unicodedata.category(char)[0] == "P" else char for char in _plain(text))
    return Counter(_WORD.findall(unpunctuated))


def _word_f1(answer: str, reply: str) -> float:
    wanted, given = words(answer), words(reply)
    return 2 * (wanted & given).total() / (wanted.total() + given.total())


def _fits_schema(schema: str, reply: str) -> bool:
    try:
        value = json.loads(reply, parse_constant=int)  # NaN is not JSON, and `int` refuses it.
    except (ValueError, RecursionError):
        return False
    return bool(_validator(schema).is_valid(value))


@functools.lru_cache(256)
def _validator(text: str) -> Any:
    # Only a suite with a schema needs them.
    import jsonschema
    import referencing.exceptions
    import referencing.jsonschema

    try:
        schema = json.loads(text)
        if not isinstance(schema, dict):
            raise ValueError("a schema is a JSON object")
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema)
        if schema.keys().isdisjoint(kind.VALIDATORS):
            raise ValueError("it has no keyword such as type, so any reply would fit")
        resource = referencing.Resource.from_contents(schema, referencing.jsonschema.DRAFT202012)
        resolver = referencing.Registry().resolver_with_root(resource)
        for reference in _references(schema):
            resolver.lookup(reference)
    except referencing.exceptions.Unresolvable as error:
        raise InvalidInput(f"expected: the $ref {error.ref[:80]} is not in this schema, and none is fetched") from None
    except (ValueError, TypeError, jsonschema.SchemaError) as error:
        cause = getattr(error, "message", str(error))[:200]
        raise InvalidInput(f"expected: this is not a JSON schema: {cause}") from None
    # Without a registry it would fetch.
    return kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("$ref", "$dynamicRef") if isinstance(value.get(key), str))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(item)


_SCORES: dict[Match, Callable[[str, str], float]] = {
    "contains": lambda answer, reply: _plain(answer) in _plain(reply),
    "exact": lambda answer, reply: answer.strip() == reply,
    "regex": lambda pattern, reply: re.search(pattern, reply) is not None,
    "number": lambda answer, reply: _last_number(answer) == _last_number(reply),
    "json_schema": _fits_schema,
    "overlap": _word_f1,
}
