"""Renders a model's chat template and runs its response template, a JSON line in and a JSON line out.

A template is code from a stranger. Jinja's sandbox keeps it from Python's objects, but not from looping for ever or
filling the memory, so it runs in this process, which the kernel limits. It gives a template what transformers does,
and a test holds it to that: importing transformers here would add most of a second to every predictor's start.
"""

import json
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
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

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_body"), [], [], body).set_lineno(line)

    def _body(self, caller: Callable[[], str]) -> str:
        return caller()


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    x: object, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _strftime(now: str, format: str) -> str:
    return datetime.fromisoformat(now).strftime(format)


def _compile(source: str) -> Template:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    jinja.filters["tojson"] = _to_json
    jinja.globals["raise_exception"] = _refuse
    return jinja.from_string(source)


def _render(template: Template, limit: int, variables: dict[str, Any], now: str) -> str:
    text = template.render(variables, strftime_now=partial(_strftime, now))
    if len(text) > limit:
        _refuse(f"its output is over {limit} characters")
    return text


def _parse(text: str, response_template: dict[str, Any], tools: list[Any]) -> Any:
    signal.setitimer(signal.ITIMER_PROF, 0)  # The import is no fault of the template's.
    from transformers.utils.chat_parsing import parse_response

    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    return parse_response(text, response_template, prefix="", tools=tools)


def main() -> None:
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    source, template = json.loads(sys.stdin.readline()), None
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)  # Unhandled, its signal ends the process.
        try:
            task, *arguments = json.loads(line)
            if task == "parse":
                answer = {"result": _parse(*arguments)}
            else:
                template = template or _compile(source)
                answer = {"result": _render(template, 2 * len(line) + _MAX_ADDED_CHARACTERS, *arguments)}
        except MemoryError:
            answer = {"error": "it ran out of memory"}
        except Exception as error:
            answer = {"error": str(error)[:500]}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
