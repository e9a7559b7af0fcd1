"""An artifact's chat template in Go's syntax, for Ollama, which guesses at Jinja and else sends bare text.

The template is run on a few conversations of markers, to learn the text around them. The result is kept only if it
gives every one of those conversations back.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from modelyard_quantizer.artifact.chats import Messages, render_artifact_chats

_ROLES = {"s": "system", "u": "user", "a": "assistant"}
_MARKER = re.compile(r"MARKER\d+X")
_SHAPES = ("uau", "su", "au", "sau", "u", "uauau", "suauau")
_LONGEST = 16 * 1024


@dataclass(frozen=True)
class _Frame:
    # By the role that comes first: the text before it, or the texts around a system message that precedes it.
    opening: dict[str, list[str]]
    after_user: str
    after_assistant: str
    after_last: str

    def texts(self, shape: str) -> list[str]:
        """What stands around the messages of a conversation that ends with the user's."""
        turns = shape.removeprefix("s")
        between = [self.after_user if role == "u" else self.after_assistant for role in turns[:-1]]
        return [*self.opening[shape[: len(shape) - len(turns) + 1]], *between, self.after_last]

    def in_go(self) -> str:
        def opening(role: str) -> str:
            (alone,), (before, after) = self.opening[role], self.opening[f"s{role}"]
            with_system = f"{_text(before)}{{{{ $.System }}}}{_text(after)}"
            return f"{{{{ if $.System }}}}{with_system}{{{{ else }}}}{_text(alone)}{{{{ end }}}}"

        return (
            '{{ $previous := "" }}{{ range .Messages }}{{ if ne .Role "system" }}'
            f'{{{{ if eq $previous "" }}}}{{{{ if eq .Role "assistant" }}}}{opening("a")}'
            f"{{{{ else }}}}{opening('u')}{{{{ end }}}}"
            f'{{{{ else if eq $previous "assistant" }}}}{_text(self.after_assistant)}'
            f"{{{{ else }}}}{_text(self.after_user)}{{{{ end }}}}"
            "{{ .Content }}{{ $previous = .Role }}{{ end }}{{ end }}"
            f'{{{{ if ne $previous "assistant" }}}}{_text(self.after_last)}{{{{ end }}}}'
        )


def ollama_template(folder: Path, start_token: str) -> str | None:
    """None where the template does more than frame each message. Ollama adds `start_token` itself."""
    rendered = render_artifact_chats(folder, [_conversation(shape) for shape in _SHAPES])
    seen = {}
    for shape, text in zip(_SHAPES, rendered, strict=True):
        if text is not None:
            if _MARKER.findall(text) != [message["content"] for message in _conversation(shape)]:
                return None
            seen[shape] = _MARKER.split(text.removeprefix(start_token))
    if "uau" not in seen:
        return None
    first, after_user, after_assistant, after_last = seen["uau"]
    # Where the template refuses a role, a system message opens the user's, and a greeting follows an empty one.
    before, after = seen["su"][:2] if "su" in seen else (first, "\n\n")
    opening = {
        "u": [first],
        "su": [before, after],
        "a": seen.get("au", [first + after_user])[:1],
        "sa": seen.get("sau", [before, after + after_user])[:2],
    }
    frame = _Frame(opening, after_user, after_assistant, after_last)
    is_faithful = all(frame.texts(shape) == texts for shape, texts in seen.items())
    return template if is_faithful and len(template := frame.in_go()) <= _LONGEST else None


def _conversation(shape: str) -> Messages:
    return [{"role": _ROLES[role], "content": f"MARKER{place}X"} for place, role in enumerate(shape)]


def _text(text: str) -> str:
    """As a quoted constant, in which neither Go's braces nor a Modelfile's triple quotes mean anything."""
    escaped = (char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08x}" for char in text)
    return '{{ "' + "".join(escaped).replace("\\U0000000a", "\\n") + '" }}'
