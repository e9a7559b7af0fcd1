"""A reply with tools or a schema. It takes several generations, each going on from what the last ones wrote.

The model writes freely for as long as it may. Where a call or an answer must fit a schema, the draft writes what leads
up to it in the model's own format, and has the engine enforce the schema from there.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from modelyard_predictor.concurrency import first_of
from modelyard_predictor.engines.interface import Engine, Finish, Piece, Sampling
from modelyard_predictor.model.vocabulary import Vocabulary
from modelyard_predictor.plan import Plan
from modelyard_predictor.replies.reader import ReplyReader
from modelyard_predictor.replies.reply import Delta, Reply, ReplyFinish
from modelyard_predictor.replies.scanner import CallScanner
from modelyard_predictor.structured.guide import fits
from modelyard_predictor.tools.use import Call, CallDelta, ToolUse


class _CutOff(Exception):
    """The reply has used all of its tokens."""


class Draft:
    def __init__(
        self, engine: Engine, vocabulary: Vocabulary, plan: Plan, choice: int, emit: Callable[[Delta], None]
    ) -> None:
        self._engine = engine
        self._plan = plan
        self._choice = choice
        self._emit = emit
        self._vocabulary = vocabulary
        self._form = plan.prompt.call_parser.form
        self._reply = Reply()

    async def write(self) -> None:
        finish: ReplyFinish = "length"
        with suppress(_CutOff):
            await self._write(self._plan.tools)
            finish = "tool_calls" if self._reply.calls else "stop"
        self._add(finish=finish)

    async def _write(self, use: ToolUse | None) -> None:
        if use and not use.is_required:
            await self._write_freely(use)
        elif self._plan.prompt.reasons:
            await self._write_freely(None)
        if use and use.is_required:
            await self._write_call(await self._choose(list(use.tools)), use)
            if use.is_parallel and self._form.is_parallel:
                await self._write_freely(use)
        elif self._plan.sampling.schema and not self._reply.calls:
            await self._write_answer()

    async def _write_freely(self, use: ToolUse | None) -> None:
        """Reasoning, any calls of `use`, and an answer. One that is not allowed ends this at its first word."""
        plan, marks = self._plan, self._vocabulary.marks
        may_answer = not plan.sampling.schema and not (plan.tools and plan.tools.is_required)
        prompt = replace(plan.prompt, reasoning=None, opens_reasoning=False) if self._reply.calls else plan.prompt
        reader = ReplyReader(prompt, marks, plan.sampling if may_answer else None)
        scanner = CallScanner([*map(marks.put_in, self._form.openings)], reader) if use else None

        def keep(delta: Delta) -> bool:
            self._add(text=delta.text if may_answer else "", reasoning=delta.reasoning)
            return reader.done or (not may_answer and bool(delta.text.strip()))

        def read(piece: Piece) -> bool:
            deltas = scanner.read(piece.text, piece.tokens) if scanner else [reader.read(piece._replace(finish=None))]
            is_over = any(map(keep, deltas))
            self._add(logprobs=piece.logprobs if may_answer or not is_over else ())
            return is_over

        ends = {self._vocabulary.id_of(self._form.end_token)} if use else set()
        stop_tokens = plan.sampling.stop_tokens | {token for token in ends if token is not None}
        # An engine's stop words would cut the reasoning too.
        stop = () if prompt.reasons else prompt.stop
        written = self._written() if self._reply.calls else ""
        finish = await self._generate(written, read, schema=None, stop=stop, stop_tokens=stop_tokens)
        calls, rest = await self._parse(scanner.held, use) if scanner and use and finish else ([], "")
        if finish:
            keep(reader.read(Piece(0, rest, 0, "stop")))
        if use:
            await self._take(calls if use.is_parallel else calls[:1], use)
        if finish == "length":
            raise _CutOff

    async def _parse(self, held: str, use: ToolUse) -> tuple[list[Call], str]:
        if not held.strip():
            return [], held
        marks = self._vocabulary.marks
        calls, rest = await asyncio.to_thread(self._plan.prompt.call_parser.parse, marks.spell_out(held), use.tools)
        return calls, marks.put_in(rest) if calls else held

    async def _take(self, calls: list[Call], use: ToolUse) -> None:
        """Arguments that must fit a schema, and do not, are written again."""
        for call in calls:
            schema = use.schemas.get(call.name)
            if schema is None or await asyncio.to_thread(fits, call.arguments, schema):
                self._add(calls=(CallDelta.beginning(call),))
            else:
                await self._write_call(call.name, use)

    async def _choose(self, names: list[str]) -> str:
        if len(names) == 1:
            return names[0]
        pieces: list[Piece] = []
        lead = self._form.before_name.removesuffix('"').rstrip()  # The name comes as a JSON string, with its quotes.
        await self._enforce(lead, json.dumps({"enum": names}), pieces.append)
        return str(json.loads("".join(piece.text for piece in pieces)))

    async def _write_call(self, name: str, use: ToolUse) -> None:
        has_begun = False

        def take(piece: Piece) -> None:
            nonlocal has_begun
            # LangChain reads two deltas in one chunk as two calls.
            delta = CallDelta(piece.text) if has_begun else CallDelta.beginning(Call(name, piece.text))
            has_begun = True
            self._add(calls=(delta,), logprobs=piece.logprobs)

        await self._enforce(self._form.header(name), use.schemas[name], take)

    async def _write_answer(self) -> None:
        def take(piece: Piece) -> None:
            self._add(text=piece.text, logprobs=piece.logprobs)

        form, sampling = self._plan.prompt.reasoning, self._plan.sampling
        assert sampling.schema is not None
        await self._enforce(form.before_answer if form else "", sampling.schema, take, sampling.stop)

    async def _enforce(self, lead: str, schema: str, take: Callable[[Piece], None], stop: tuple[str, ...] = ()) -> None:
        def read(piece: Piece) -> bool:
            take(piece)
            return False

        options = {"schema": schema, "stop": stop, "stop_tokens": frozenset(), "min_tokens": 0, "ignore_eos": False}
        if await self._generate(self._written() + lead, read, **options) == "length":
            raise _CutOff

    async def _generate(self, written: str, read: Callable[[Piece], bool], **options: Any) -> Finish | None:
        """Goes on from `written`, until `read` returns true, which gives None."""
        tokens = self._plan.prompt.tokens + self._vocabulary.encode_inside(written)
        sampling, finish, interrupted = self._sampling(len(tokens), options), None, asyncio.Event()

        def take(piece: Piece) -> None:
            nonlocal finish
            if not interrupted.is_set():
                self._add(tokens=piece.tokens)
                if read(piece):
                    interrupted.set()
                else:
                    finish = piece.finish

        await first_of(self._engine.generate(tokens, sampling, 1, take), interrupted.wait())
        return finish

    def _sampling(self, prompt_length: int, options: dict[str, Any]) -> Sampling:
        asked, used = self._plan.sampling, self._reply.tokens
        if (left := min(asked.max_tokens - used, self._engine.context_tokens - prompt_length)) < 1:
            raise _CutOff
        seed = None if asked.seed is None else hash((asked.seed, asked.seed < 0, self._choice, used))
        return replace(asked, max_tokens=left, seed=seed, **options)

    def _written(self) -> str:
        """The reply so far, as the model would have written it."""
        prompt, reply, quote = self._plan.prompt, self._reply, self._vocabulary.quote
        calls = [self._form.written(Call(call.name, quote(call.arguments))) for call in reply.calls]
        reasoning = prompt.reasoning.written(quote(reply.reasoning), prompt.opens_reasoning) if prompt.reasoning else ""
        return reasoning + quote(reply.text) + "".join(calls)

    def _add(self, **fields: Any) -> None:
        self._reply.add(delta := Delta(self._choice, **fields))
        self._emit(delta)
