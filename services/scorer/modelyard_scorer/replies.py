"""Getting a reply to a conversation: through a predictor's persona chat, or from any chat API."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel, ValidationError

from modelyard import Unavailable
from modelyard._inference.endpoint import describe_error, describe_response, error_message
from modelyard_scorer.calls import completion_text, post_patiently
from modelyard_scorer.suite import Conversation


class Reply(NamedTuple):
    text: str = ""
    error: str | None = None


# The number is the sampling seed.
Ask = Callable[[Conversation, int], Coroutine[Any, Any, Reply]]


class _PersonaReply(BaseModel):
    model_output: str


def persona_chat(client: httpx.AsyncClient, root: str, max_tokens: int, timeout: float) -> Ask:
    """The submission's own formatter, sampling and best-of-N apply."""

    async def ask(conversation: Conversation, seed: int) -> Reply:
        body = conversation.as_persona_chat() | {"max_tokens": max_tokens, "seed": seed}
        try:
            return await _reply(client, f"{root}/chat", body, timeout, _persona_text)
        except httpx.ConnectError as error:
            # An outage says nothing about the model. The next attempt resumes from the last batch.
            raise Unavailable(f"cannot reach the model server: {describe_error(error)}") from None

    return ask


def openai_chat(client: httpx.AsyncClient, model: str | None, max_tokens: int, timeout: float) -> Ask:
    async def ask(conversation: Conversation, seed: int) -> Reply:
        body = {"model": model, "messages": conversation.as_messages(), "max_tokens": max_tokens, "seed": seed}
        try:
            return await _reply(client, "chat/completions", body, timeout, completion_text)
        except httpx.ConnectError as error:
            return Reply(error=describe_error(error))

    return ask


def _persona_text(body: bytes) -> str:
    return _PersonaReply.model_validate_json(body).model_output


async def _reply(
    client: httpx.AsyncClient, url: str, body: dict[str, Any], timeout: float, text_of: Callable[[bytes], str]
) -> Reply:
    try:
        response = await post_patiently(client, url, body, timeout)
        return Reply(text_of(response.content)) if response.is_success else Reply(error=describe_response(response))
    except httpx.ConnectError:
        raise
    except httpx.HTTPError as error:
        return Reply(error=describe_error(error))
    except TimeoutError:
        return Reply(error=f"no reply within {timeout:g} s")
    except ValidationError:
        return Reply(error=f"not a chat reply: {error_message(response.text)}")
