"""Quality suites in the data store, a file for each version, and the built-in one."""

import functools
from collections.abc import Iterator
from pathlib import Path

from modelyard._domain.submission import BUILT_IN_SUITE
from modelyard._domain.suite import Suite, SuiteInfo, SuiteRow, suite_name
from modelyard._domain.suite_file import parse_suite
from modelyard._store.data import DataStore, as_lines


@functools.cache
def built_in_suite() -> Suite:
    return parse_suite(BUILT_IN_SUITE, Path(__file__).with_name("basics.jsonl").read_bytes())


def suite_prefix(name: str) -> str:
    return f"suites/{name}"


def suite_key(version: str) -> str:
    return f"{suite_prefix(suite_name(version))}/{version}.jsonl"


def prepare_suite(name: str, content: bytes) -> tuple[SuiteInfo, bytes]:
    """From a user's file, what to store under its `suite_key`."""
    suite = parse_suite(name, content)
    return suite.info(), b"".join(as_lines(suite.rows))


def suite_lines(store: DataStore, version: str) -> Iterator[bytes]:
    """Each row as JSON."""
    if suite_name(version) == BUILT_IN_SUITE:
        return (row.model_dump_json().encode() for row in built_in_suite().rows)
    return store.read_lines(suite_key(version))


def read_suite(store: DataStore, version: str) -> Suite:
    return Suite(version, [SuiteRow.model_validate_json(line) for line in suite_lines(store, version)])
