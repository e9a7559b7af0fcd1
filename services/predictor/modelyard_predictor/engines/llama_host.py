"""Runs xllamacpp's server. Each argument is NAME=VALUE, and sets that field of its `CommonParams`."""

import json
import signal
import sys
from contextlib import suppress
from functools import reduce

import xllamacpp

from modelyard_predictor.engines.spin_wait import loaded_libgomp, yield_to_neighbours


def _set(params: object, argument: str) -> None:
    path, _, value = argument.partition("=")
    *sections, name = path.split(".")
    with suppress(ValueError):  # What is not JSON is a string.
        value = json.loads(value)
    try:
        setattr(reduce(getattr, sections, params), name, value)
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        sys.exit(f"error: xllamacpp takes engine_args as NAME=VALUE, such as n_batch=256, and not {argument}: {error}")


def main() -> None:
    params = xllamacpp.CommonParams()
    for argument in sys.argv[1:]:
        _set(params, argument)
    try:
        _server = xllamacpp.Server(params)
    except RuntimeError:  # It only says that the start failed, and would pass for the cause that llama.cpp has printed.
        sys.exit(1)
    if libgomp := loaded_libgomp():
        yield_to_neighbours(libgomp, params.cpuparams.n_threads)
    while True:
        signal.pause()


if __name__ == "__main__":
    main()
