"""A chat's reply as the objects and events of /v1/responses."""

import time
import uuid
from collections.abc import Iterator, Sequence
from itertools import count

from modelyard_predictor.api.completions import Result, truncated, usage
from modelyard_predictor.api.http import Json
from modelyard_predictor.plan import Plan
from modelyard_predictor.replies.reply import Delta, Reply
from modelyard_predictor.schemas.responses import ResponsesRequest
from modelyard_predictor.tools.use import CallDelta

# For each type of item: how its id begins, what its events are called, and their name for its text.
_ITEMS = {
    "reasoning": ("rs", "reasoning_text", "text"),
    "message": ("msg", "output_text", "text"),
    "function_call": ("fc", "function_call_arguments", "arguments"),
}
_ECHOED = {"instructions", "max_output_tokens", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p"}


class _Item:
    def __init__(self, kind: str, index: int, call: CallDelta | None) -> None:
        self.kind, self.text = kind, ""
        self._call = call
        prefix, self._event, self._text_field = _ITEMS[kind]
        self._id, self._index = f"{prefix}_{uuid.uuid4().hex}", index
        self._place: Json = {"item_id": self._id, "output_index": index} | ({} if call else {"content_index": 0})
        self._logprobs: Json = {"logprobs": []} if kind == "message" else {}

    def as_json(self, status: str) -> Json:
        item = {"id": self._id, "type": self.kind, "status": status}
        if self._call:
            return item | {"call_id": self._call.id, "name": self._call.name, "arguments": self.text}
        others: Json = {"role": "assistant"} if self.kind == "message" else {"summary": []}
        return item | others | {"content": [] if status == "in_progress" else [self._part()]}

    def begin(self) -> Iterator[Json]:
        yield {"type": "response.output_item.added", "output_index": self._index, "item": self.as_json("in_progress")}
        if not self._call:
            yield {"type": "response.content_part.added", **self._place, "part": self._part()}

    def add(self, text: str) -> Iterator[Json]:
        self.text += text
        if text:
            yield {"type": f"response.{self._event}.delta", **self._place, "delta": text, **self._logprobs}

    def end(self, status: str) -> Iterator[Json]:
        name = {"name": self._call.name} if self._call else self._logprobs
        yield {"type": f"response.{self._event}.done", **self._place, self._text_field: self.text, **name}
        if not self._call:
            yield {"type": "response.content_part.done", **self._place, "part": self._part()}
        yield {"type": "response.output_item.done", "output_index": self._index, "item": self.as_json(status)}

    def _part(self) -> Json:
        return {"type": self._event, "text": self.text} | ({"annotations": []} if self.kind == "message" else {})


class ResponseObject:
    """One response, whole or as events."""

    def __init__(self, model: str, id: str, request: ResponsesRequest, plan: Plan) -> None:
        self._head = request.model_dump(include={*_ECHOED, "text", "reasoning", "metadata", "truncation"}) | {
            **truncated(plan),
            "id": f"resp_{id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "error": None,
        }
        self._output: list[Json] = []
        self._item: _Item | None = None
        self._status = "queued"
        self._numbers = count()

    def whole(self, replies: Sequence[Reply], results: Sequence[Result]) -> Json:
        self.events(replies[0].as_delta(0))
        return self._response(results)

    def events(self, delta: Delta) -> list[Json]:
        return [self._numbered(event) for event in self._events(delta)]

    def last_events(self, results: Sequence[Result]) -> list[Json]:
        return [self._numbered({"type": f"response.{self._status}", "response": self._response(results)})]

    def _events(self, delta: Delta) -> Iterator[Json]:
        if self._status == "queued":
            self._status = "in_progress"
            yield from (
                {"type": f"response.{step}", "response": self._response()} for step in ("created", "in_progress")
            )
        if delta.reasoning:
            yield from self._add("reasoning", delta.reasoning)
        if delta.text or (delta.finish and not (self._item or delta.calls)):
            yield from self._add("message", delta.text)
        for call in delta.calls:
            yield from self._add("function_call", call.arguments, call if call.id else None)
        if delta.finish:
            self._status = "incomplete" if delta.finish == "length" else "completed"
            yield from self._end_item(self._status)

    def _add(self, kind: str, text: str, new_call: CallDelta | None = None) -> Iterator[Json]:
        if new_call or self._item is None or self._item.kind != kind:
            yield from self._end_item("completed")
            self._item = _Item(kind, len(self._output), new_call)
            yield from self._item.begin()
        yield from self._item.add(text)

    def _end_item(self, status: str) -> Iterator[Json]:
        if self._item:
            self._output.append(self._item.as_json(status))
            yield from self._item.end(status)

    def _response(self, results: Sequence[Result] = ()) -> Json:
        return self._head | {
            "status": self._status,
            "incomplete_details": {"reason": "max_output_tokens"} if self._status == "incomplete" else None,
            "output": [*self._output],
            "usage": _usage(results) if results else None,
        }

    def _numbered(self, event: Json) -> Json:
        return event | {"sequence_number": next(self._numbers)}


def _usage(results: Sequence[Result]) -> Json:
    counted = usage(results)
    return {
        "input_tokens": counted["prompt_tokens"],
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": counted["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": sum(r.reasoning_tokens for _, each in results for r in each)},
        "total_tokens": counted["total_tokens"],
    }
