"""Renders chat templates, a JSON line in and a JSON line out.

A template is code from a stranger. Jinja's sandbox keeps it from Python's objects, but not from looping for ever or
filling the memory, so it runs in this process, which the kernel limits.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_CPU_SECONDS = 2
_MAX_MEMORY_BYTES = 512 * 2**20
_MAX_ADDED_CHARACTERS = 2**20


class _GenerationTag(Extension):
    """`{% generation %}` marks the replies for training, and means nothing here."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _compile(source: str) -> Template:
    """With the options and helpers that transformers gives a template."""
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    jinja.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    jinja.globals["raise_exception"] = _refuse
    jinja.globals["strftime_now"] = lambda form: datetime.now().astimezone().strftime(form)
    return jinja.from_string(source)


def _render(template: Template, variables: dict[str, Any], limit: int) -> str:
    text = template.render(variables)
    if len(text) > limit:
        _refuse(f"its output is over {limit} characters")
    return text


def main() -> None:
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    source, template = json.loads(sys.stdin.readline()), None
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)  # Unhandled, its signal ends the process.
        try:
            template = template or _compile(source)
            answer = {"text": _render(template, json.loads(line), 2 * len(line) + _MAX_ADDED_CHARACTERS)}
        except MemoryError:
            answer = {"error": "it ran out of memory"}
        except Exception as error:
            answer = {"error": str(error)[:500]}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
