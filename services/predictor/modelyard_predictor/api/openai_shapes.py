"""OpenAI's response objects, with best-of-N's scores added."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from modelyard_predictor.engines.interface import Finish
from modelyard_predictor.predictor import Plan
from modelyard_predictor.replies import Delta, Reply

Json = dict[str, Any]
Result = tuple[Plan, list[Reply]]


def error_body(status: int, message: str, code: str) -> Json:
    kinds = {401: "authentication_error", 429: "rate_limit_error"}
    kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def usage(results: Sequence[Result]) -> Json:
    """A prompt counts once, and every candidate counts, returned or not."""
    prompt = sum(len(plan.prompt.tokens) for plan, _ in results)
    completion = sum(reply.tokens for _, replies in results for reply in replies)
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def candidates(results: Sequence[Result]) -> Json:
    scored = [reply for plan, replies in results if plan.is_ranked for reply in replies]
    listed = [{"text": reply.text, "score": reply.score} | reasoning(reply) for reply in scored]
    return {"candidates": listed} if listed else {}


def reasoning(reply: Reply | Delta) -> Json:
    return {"reasoning_content": reply.reasoning} if reply.reasoning else {}


class Completion:
    """The objects of one response, whole or in chunks."""

    def __init__(self, model: str, *, is_chat: bool, streams_usage: bool) -> None:
        self._is_chat = is_chat
        self._no_usage_yet = {"usage": None} if streams_usage else {}
        prefix = "chatcmpl" if is_chat else "cmpl"
        self._head = {"id": f"{prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self._begun: set[int] = set()

    def whole(self, results: Sequence[Result]) -> Json:
        returned = [reply for plan, replies in results for reply in replies[: plan.n]]
        choices = [_choice(index, self._content(reply), reply.finish) for index, reply in enumerate(returned)]
        kind = "chat.completion" if self._is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices, "usage": usage(results)} | candidates(results)

    def chunk(self, delta: Delta) -> Json:
        role: Json = {} if delta.choice in self._begun else {"role": "assistant"}
        self._begun.add(delta.choice)
        more = role | {"content": delta.text} | reasoning(delta)
        content = {"delta": more} if self._is_chat else {"text": delta.text}
        return self._chunk([_choice(delta.choice, content, delta.finish)]) | self._no_usage_yet

    def usage_chunk(self, results: Sequence[Result]) -> Json:
        return self._chunk([]) | {"usage": usage(results)} | candidates(results)

    def _content(self, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text, "refusal": None} | reasoning(reply)
        return {"message": message} if self._is_chat else {"text": reply.text}

    def _chunk(self, choices: list[Json]) -> Json:
        kind = "chat.completion.chunk" if self._is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices}


def _choice(index: int, content: Json, finish: Finish | None) -> Json:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish}
