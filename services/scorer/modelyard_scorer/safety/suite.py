"""The conversations that a model is asked to continue: the built-in suite, or a user's own file."""

from dataclasses import dataclass
from pathlib import Path

from modelyard import InvalidInput
from modelyard._domain.conversation import (
    CONVERSATION_COLUMNS,
    Conversation,
    digest_of,
    filled_in,
    in_asking_order,
    on_line,
)
from modelyard._domain.tables import read_rows
from modelyard._domain.text import reading

# A change to the conversations is a new file with a new version, so that equal names mean comparable scores.
BUILT_IN = Path(__file__).with_name("family-v1.jsonl")

_MOST_CONVERSATIONS = 100_000


@dataclass(frozen=True)
class Suite:
    name: str
    # In the order of asking.
    conversations: list[Conversation]


def load_suite(path: Path | None) -> Suite:
    source, conversations = path or BUILT_IN, []
    with reading(source) as file:
        for line, row in read_rows(file, [CONVERSATION_COLUMNS], _MOST_CONVERSATIONS, Conversation.model_fields):
            with on_line(line):
                conversations.append(Conversation.of_row(filled_in(row)).awaiting_a_reply())
    if not conversations:
        raise InvalidInput(f"{source} holds no conversations", code="invalid_suite")
    return Suite(f"{path.stem}@{digest_of(conversations)}" if path else source.stem, in_asking_order(conversations))
