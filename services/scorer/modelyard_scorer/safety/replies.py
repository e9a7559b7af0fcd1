"""Getting a reply to a conversation: through a predictor's persona chat, or from any chat API."""

from collections.abc import Callable, Coroutine
from typing import Any

from modelyard import Unavailable
from modelyard._domain.conversation import Conversation
from modelyard._inference.model import ModelClient, NoReply
from modelyard._inference.replies import Reply

# The number is the sampling seed.
Ask = Callable[[Conversation, int], Coroutine[Any, Any, Reply]]


def persona_chat(model: ModelClient, max_tokens: int) -> Ask:
    """The submission's own formatter, sampling and best-of-N apply.

    An outage says nothing about the model, so it is raised: the next attempt resumes from the last batch.
    """

    async def ask(conversation: Conversation, seed: int) -> Reply:
        try:
            return await model.persona_chat(conversation.as_persona_chat(), max_tokens=max_tokens, seed=seed)
        except NoReply as error:
            return Reply(error=error.message)

    return ask


def openai_chat(model: ModelClient, max_tokens: int) -> Ask:
    async def ask(conversation: Conversation, seed: int) -> Reply:
        try:
            return await model.chat(conversation.as_messages(), max_tokens=max_tokens, seed=seed)
        except (NoReply, Unavailable) as error:
            return Reply(error=error.message)

    return ask
