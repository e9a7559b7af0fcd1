"""The predictor's HTTP routes."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from modelyard_predictor.api.openai_shapes import Completion, Json, Result, candidates, reasoning, usage
from modelyard_predictor.api.responses import EventStream
from modelyard_predictor.concurrency import together
from modelyard_predictor.predictor import Plan, Predictor
from modelyard_predictor.prompts.prompter import Prompt, Prompter
from modelyard_predictor.replies import Delta
from modelyard_predictor.schemas import (
    ChatRequest,
    CompletionRequest,
    OpenAIOptions,
    PersonaRequest,
    TokenizeRequest,
    parse,
)


@dataclass(frozen=True)
class Api:
    predictor: Predictor
    prompter: Prompter
    started: int = field(default_factory=lambda: int(time.time()))

    def routes(self) -> list[Route]:
        return [
            Route("/healthz", self.health),
            Route("/metrics", self.metrics),
            Route("/engine", self.engine),
            Route("/v1/models", self.models),
            Route("/v1/chat/completions", self.chat_completions, methods=["POST"]),
            Route("/v1/completions", self.completions, methods=["POST"]),
            Route("/tokenize", self.tokenize, methods=["POST"]),
            Route("/chat", self.persona_chat, methods=["POST"]),
        ]

    async def health(self, _: Request) -> Response:
        return JSONResponse(self.predictor.spec.model_dump(include={"name", "submission_id", "generation"}))

    async def metrics(self, _: Request) -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    async def engine(self, _: Request) -> Response:
        predictor = self.predictor
        return JSONResponse({"engine": predictor.engine.name, "fallback_reason": predictor.spec.fallback_reason})

    async def models(self, _: Request) -> Response:
        model = {
            "id": self.predictor.spec.submission_id,
            "object": "model",
            "created": self.started,
            "owned_by": "modelyard",
            "max_model_len": self.predictor.engine.context_tokens,
            "max_input_tokens": self.predictor.input_limit,
        }
        return JSONResponse({"object": "list", "data": [model]})

    async def chat_completions(self, request: Request) -> Response:
        body = parse(ChatRequest, await request.body())
        messages = [message.plain() for message in body.messages]
        limit = self.predictor.input_limit
        prompt = await asyncio.to_thread(self.prompter.of_messages, messages, limit, body.chat_template_kwargs)
        return await self._complete([prompt], body)

    async def completions(self, request: Request) -> Response:
        body = parse(CompletionRequest, await request.body())
        limit = self.predictor.input_limit
        prompts = [await asyncio.to_thread(self.prompter.of_text, prompt, limit) for prompt in body.prompt]
        return await self._complete(prompts, body)

    async def tokenize(self, request: Request) -> Response:
        body = parse(TokenizeRequest, await request.body())
        if body.messages:
            messages = [message.plain() for message in body.messages]
            kwargs = body.chat_template_kwargs
            tokens = (await asyncio.to_thread(self.prompter.of_messages, messages, sys.maxsize, kwargs)).tokens
        else:
            encode = self.predictor.vocabulary.encode
            tokens = await asyncio.to_thread(encode, body.prompt or "", add_start=body.add_special_tokens)
        context = self.predictor.engine.context_tokens
        return JSONResponse({"count": len(tokens), "tokens": tokens, "max_model_len": context})

    async def persona_chat(self, request: Request) -> Response:
        body = parse(PersonaRequest, await request.body())
        limit = self.predictor.persona_input_limit(body, reasons=self.prompter.reasoning.is_declared)
        prompt = await asyncio.to_thread(
            self.prompter.of_persona, body.conversation(), limit, body.chat_template_kwargs
        )
        results = await self._run([self.predictor.plan(prompt, body)], _ignore)
        best = results[0][1][0]
        reply = {"model_input": prompt.text, "model_output": best.text, "finish_reason": best.finish}
        return JSONResponse(reply | reasoning(best) | {"usage": usage(results)} | candidates(results))

    async def _complete(self, prompts: Sequence[Prompt], options: OpenAIOptions) -> Response:
        plans = [self.predictor.plan(prompt, options) for prompt in prompts]
        is_chat, streams_usage = isinstance(options, ChatRequest), bool(options.stream_options.include_usage)
        completion = Completion(self.predictor.spec.submission_id, is_chat=is_chat, streams_usage=streams_usage)
        if not options.stream:
            return JSONResponse(completion.whole(await self._run(plans, _ignore)))

        async def produce(put: Callable[[Json], None]) -> None:
            def send(delta: Delta) -> None:
                if delta.text or delta.reasoning or delta.finish:
                    put(completion.chunk(delta))

            results = await self._run(plans, send)
            if streams_usage:
                put(completion.usage_chunk(results))

        return EventStream(produce)

    async def _run(self, plans: Sequence[Plan], emit: Callable[[Delta], None]) -> list[Result]:
        async def run(plan: Plan, first: int) -> Result:
            return plan, await self.predictor.run(plan, lambda delta: emit(delta._replace(choice=first + delta.choice)))

        return await together(run(plan, position * plan.n) for position, plan in enumerate(plans))


def _ignore(_: Delta) -> None:
    pass
