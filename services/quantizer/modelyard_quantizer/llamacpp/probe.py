"""Asks llama.cpp itself whether it tokenizes as the original does.

That runs as a process of its own, beside the quantization, because llama.cpp aborts on some vocabularies.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from modelyard._domain.errors import Unavailable
from modelyard_quantizer.llamacpp import Unservable

_TIMEOUT_SECONDS = 300


class Agreement(NamedTuple):
    pre_tokenizer: str
    # Else it differs on words with combining marks.
    is_exact: bool


@contextmanager
def probing(folder: Path, scratch: Path) -> Iterator[Callable[[], Agreement]]:
    """Gives a function that waits for the pre-tokenizer that agrees, or raises `Unservable`."""
    command = [sys.executable, "-P", "-m", f"{__name__}_process", str(folder), str(scratch)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:

        def wait() -> Agreement:
            try:
                output, errors = process.communicate(timeout=_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise Unavailable("llama.cpp took too long to try the tokenizer", code="probe_failed") from None
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            # A passing fault must not send the model to the slower engine for good.
            if process.returncode in (os.EX_OSERR, -signal.SIGKILL):
                raise Unavailable(f"llama.cpp could not be run: {cause or 'it was killed'}", code="probe_failed")
            if process.returncode:
                raise Unservable(f"llama.cpp could not try its tokenizer ({cause or process.returncode})")
            answer = json.loads(output.splitlines()[-1])
            if "unservable" in answer:
                raise Unservable(answer["unservable"])
            return Agreement(**answer)

        try:
            yield wait
        finally:
            process.kill()
