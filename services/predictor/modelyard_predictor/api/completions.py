"""OpenAI's objects for chat and plain completions, and the like for persona chat, with best-of-N's scores added."""

import time
from collections import Counter
from collections.abc import Sequence

from modelyard._domain.usage import UsageReport
from modelyard_predictor.api.http import Json
from modelyard_predictor.api.logprobs import CompletionLogprobs, for_chat
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.plan import Plan
from modelyard_predictor.replies.reply import Delta, Reply
from modelyard_predictor.tools.use import CallDelta

Result = tuple[Plan, list[Reply]]


def usage(results: Sequence[Result]) -> Json:
    """A prompt counts once, and every candidate counts, returned or not."""
    prompt = sum(len(plan.prompt.tokens) for plan, _ in results)
    completion = sum(reply.tokens for _, replies in results for reply in replies)
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def usage_report(results: Sequence[Result]) -> UsageReport:
    counted = usage(results)
    longest = max((reply for _, replies in results for reply in replies), key=lambda reply: reply.tokens)
    return UsageReport(counted["prompt_tokens"], counted["completion_tokens"], longest.tokens, longest.writing_seconds)


def candidates(results: Sequence[Result]) -> Json:
    scored = [reply for plan, replies in results if plan.is_ranked for reply in replies]
    listed = [{"text": reply.text, "score": reply.score} | reasoning(reply) | _tool_calls(reply) for reply in scored]
    return {"candidates": listed} if listed else {}


def truncated(plan: Plan) -> Json:
    return {"truncated_messages": plan.prompt.dropped} if plan.prompt.dropped else {}


def reasoning(reply: Reply | Delta) -> Json:
    return {"reasoning_content": reply.reasoning} if reply.reasoning else {}


class Completion:
    """The objects of one response, whole or in chunks."""

    _ID_PREFIX: str
    _WHOLE: str
    _CHUNK: str

    def __init__(self, model: str, id: str, artifact: Artifact, plans: Sequence[Plan], *, streams_usage: bool) -> None:
        self._artifact = artifact
        self._plans = plans
        self._has_logprobs = plans[0].sampling.top_logprobs is not None
        self._streams_usage = streams_usage
        self._head: Json = {"id": f"{self._ID_PREFIX}-{id}", "created": int(time.time()), "model": model}
        self._head |= truncated(plans[0])

    def whole(self, replies: Sequence[Reply], results: Sequence[Result]) -> Json:
        choices = [self._choice(reply.as_delta(index), self._content(reply)) for index, reply in enumerate(replies)]
        return self._head | {"object": self._WHOLE, "choices": choices, "usage": usage(results)} | candidates(results)

    def events(self, delta: Delta) -> list[Json]:
        chunk = self._head | {"object": self._CHUNK, "choices": [self._choice(delta, self._more(delta))]}
        return [chunk | {"usage": None} if self._streams_usage else chunk]

    def last_events(self, results: Sequence[Result]) -> list[Json]:
        chunk = self._head | {"object": self._CHUNK, "choices": [], "usage": usage(results)} | candidates(results)
        return [chunk] if self._streams_usage else []

    def _choice(self, delta: Delta, content: Json) -> Json:
        logprobs = self._logprobs(delta) if self._has_logprobs else None
        return {"index": delta.choice, **content, "logprobs": logprobs, "finish_reason": delta.finish}

    def _content(self, reply: Reply) -> Json:
        raise NotImplementedError

    def _more(self, delta: Delta) -> Json:
        raise NotImplementedError

    def _logprobs(self, delta: Delta) -> Json:
        raise NotImplementedError


class ChatCompletion(Completion):
    _ID_PREFIX, _WHOLE, _CHUNK = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, model: str, id: str, artifact: Artifact, plans: Sequence[Plan], *, streams_usage: bool) -> None:
        super().__init__(model, id, artifact, plans, streams_usage=streams_usage)
        self._begun: set[int] = set()
        self._calls: Counter[int] = Counter()

    def _content(self, reply: Reply) -> Json:
        content = reply.text or (None if reply.calls else "")
        return {
            "message": {"role": "assistant", "content": content, "refusal": None}
            | reasoning(reply)
            | _tool_calls(reply)
        }

    def _more(self, delta: Delta) -> Json:
        more: Json = {} if delta.choice in self._begun else {"role": "assistant"}
        self._begun.add(delta.choice)
        for call in delta.calls:
            self._calls[delta.choice] += bool(call.id)
            more.setdefault("tool_calls", []).append({"index": self._calls[delta.choice] - 1} | _call(call))
        if delta.text or not self._calls[delta.choice]:
            more["content"] = delta.text
        return {"delta": more | reasoning(delta)}

    def _logprobs(self, delta: Delta) -> Json:
        entries = [entry for entry in delta.logprobs if entry.token not in self._artifact.end_tokens]
        return for_chat(entries, self._artifact.vocabulary)


class TextCompletion(Completion):
    _ID_PREFIX, _WHOLE, _CHUNK = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, id: str, artifact: Artifact, plans: Sequence[Plan], *, streams_usage: bool) -> None:
        super().__init__(model, id, artifact, plans, streams_usage=streams_usage)
        self._by_choice: dict[int, CompletionLogprobs] = {}

    def _content(self, reply: Reply) -> Json:
        return {"text": reply.text}

    def _more(self, delta: Delta) -> Json:
        return {"text": delta.text}

    def _logprobs(self, delta: Delta) -> Json:
        """An end token is listed too: lm-eval takes the last entry to be the generated one."""
        if delta.choice not in self._by_choice:
            plan = self._plans[delta.choice // self._plans[0].n]
            echoed = plan.prompt.tokens if plan.echoes else []
            self._by_choice[delta.choice] = CompletionLogprobs(self._artifact.vocabulary, plan.prompt.text, echoed)
        return self._by_choice[delta.choice].of(delta.logprobs)


class PersonaCompletion(Completion):
    """A whole reply has its first choice at the top level too. A stream's last chunk has the prompt."""

    _ID_PREFIX, _WHOLE, _CHUNK = "persona", "persona.chat", "persona.chat.chunk"

    def whole(self, replies: Sequence[Reply], results: Sequence[Result]) -> Json:
        first = self._content(replies[0]) | {"finish_reason": replies[0].finish}
        return super().whole(replies, results) | self._input() | first

    def last_events(self, results: Sequence[Result]) -> list[Json]:
        return [event | self._input() for event in super().last_events(results)]

    def _input(self) -> Json:
        return {"model_input": self._plans[0].prompt.text}

    def _content(self, reply: Reply) -> Json:
        return self._more(reply.as_delta(0))

    def _more(self, delta: Delta) -> Json:
        return {"model_output": delta.text} | reasoning(delta)


def _tool_calls(reply: Reply) -> Json:
    return {"tool_calls": [*map(_call, reply.calls)]} if reply.calls else {}


def _call(call: CallDelta) -> Json:
    if not call.id:
        return {"function": {"arguments": call.arguments}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
