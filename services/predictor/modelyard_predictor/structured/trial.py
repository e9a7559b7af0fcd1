"""Compiles the JSON schema on each line, and prints what is wrong with it. The kernel limits this process."""

import json
import resource
import signal
import sys
import threading
from contextlib import suppress

from llguidance import LLMatcher, LLParserLimits, LLTokenizer

_MAX_CPU_SECONDS = 2
_MAX_MEMORY_BYTES = 512 * 2**20
# Less than any thread has that will compile the schema again.
_STACK_BYTES = 2**20
_PLAINER = {"NoExtension": "no value fits it", "does not fetch": "it refers to another document"}


def _fault(schema: str) -> str:
    grammar, limits = LLMatcher.grammar_from_json_schema(schema), LLParserLimits(verbose_errors=False)
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0, limits=limits)
    matcher.compute_bitmask()
    error = " ".join(matcher.get_error().removesuffix("<non-verbose/>").split())
    return next((plain for sign, plain in _PLAINER.items() if sign in error), error[:300])


def _try_each() -> None:
    for line in sys.stdin:
        print(json.dumps(_fault(line)), flush=True)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    signal.setitimer(signal.ITIMER_PROF, _MAX_CPU_SECONDS)  # Unhandled, its signal ends the process.
    threading.stack_size(_STACK_BYTES)
    (thread := threading.Thread(target=_try_each)).start()
    thread.join()


if __name__ == "__main__":
    main()
