"""A disk's faults, as errors that name the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from modelyard._domain.errors import Unavailable
from modelyard._runtime.disk import raise_if_full


@contextmanager
def disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_full(error)
        raise Unavailable(f"a file could not be read or written: {error}", code="disk_error") from error
