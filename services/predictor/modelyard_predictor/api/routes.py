"""The predictor's HTTP routes."""

import asyncio
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard._domain.usage import USAGE_HEADER, UsageReport
from modelyard_predictor.api.completions import (
    ChatCompletion,
    Completion,
    PersonaCompletion,
    Result,
    TextCompletion,
    usage_report,
)
from modelyard_predictor.api.http import EventStream, Json
from modelyard_predictor.api.responses import ResponseObject
from modelyard_predictor.concurrency import together
from modelyard_predictor.plan import Plan, check_size
from modelyard_predictor.predictor import Predictor
from modelyard_predictor.prompts.prompter import Prompter
from modelyard_predictor.replies.reply import Delta, Reply
from modelyard_predictor.schemas.base import parse
from modelyard_predictor.schemas.chat import ChatRequest, DetokenizeRequest, TokenizeRequest
from modelyard_predictor.schemas.completion import CompletionRequest
from modelyard_predictor.schemas.options import OpenAIOptions
from modelyard_predictor.schemas.persona import PersonaRequest
from modelyard_predictor.schemas.responses import ResponsesRequest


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
            Route("/v1/responses", self.responses, methods=["POST"]),
            Route("/tokenize", self.tokenize, methods=["POST"]),
            Route("/detokenize", self.detokenize, methods=["POST"]),
            Route("/chat", self.persona_chat, methods=["POST"]),
        ]

    async def health(self, _: Request) -> Response:
        return JSONResponse(self.predictor.spec.model_dump(include={"name", "submission_id", "generation"}))

    async def metrics(self, _: Request) -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    async def engine(self, _: Request) -> Response:
        engine, reason = self.predictor.engine, self.predictor.spec.fallback_reason
        return JSONResponse({"engine": engine.name, "fallback_reason": reason, "context_tokens": engine.context_tokens})

    async def models(self, _: Request) -> Response:
        model = {
            "id": self.predictor.spec.submission_id,
            "object": "model",
            "created": self.started,
            "owned_by": "modelyard",
            "max_model_len": self.predictor.engine.context_tokens,
            "max_input_tokens": self.predictor.planner.input_limit,
        }
        return JSONResponse({"object": "list", "data": [model]})

    async def chat_completions(self, request: Request) -> Response:
        body = parse(ChatRequest, await request.body())
        return await self._complete(request, ChatCompletion, [await asyncio.to_thread(self._plan_chat, body)], body)

    async def completions(self, request: Request) -> Response:
        body = parse(CompletionRequest, await request.body())
        return await self._complete(
            request, TextCompletion, await asyncio.to_thread(self._plan_completions, body), body
        )

    async def responses(self, request: Request) -> Response:
        body = parse(ResponsesRequest, await request.body())
        plan = await asyncio.to_thread(self._plan_chat, body.as_chat())
        shape = ResponseObject(self.predictor.spec.submission_id, _reply_id(request), body, plan)
        return await self._answer(shape, [plan], body.stream)

    async def tokenize(self, request: Request) -> Response:
        body = parse(TokenizeRequest, await request.body())
        if body.prompt is None:
            tokens = (await asyncio.to_thread(self.prompter.of_chat, body.chat(), sys.maxsize)).tokens
        else:
            encode = self.predictor.artifact.vocabulary.encode
            tokens = await asyncio.to_thread(encode, body.prompt, add_start=body.add_special_tokens)
        context = self.predictor.engine.context_tokens
        return JSONResponse({"count": len(tokens), "tokens": tokens, "max_model_len": context})

    async def detokenize(self, request: Request) -> Response:
        tokens, vocabulary = parse(DetokenizeRequest, await request.body()).tokens, self.predictor.artifact.vocabulary
        vocabulary.check(tokens)
        return JSONResponse({"prompt": await asyncio.to_thread(vocabulary.decode, tokens)})

    async def persona_chat(self, request: Request) -> Response:
        body, planner = parse(PersonaRequest, await request.body()), self.predictor.planner
        prompt = await asyncio.to_thread(
            self.prompter.of_persona, body.conversation(), planner.truncation_limit(body), body.chat_template_kwargs
        )
        plans, model = [planner.plan(prompt, body)], self.predictor.spec.submission_id
        shape = PersonaCompletion(model, _reply_id(request), self.predictor.artifact, plans, streams_usage=True)
        return await self._answer(shape, plans, body.stream)

    def _plan_chat(self, body: ChatRequest) -> Plan:
        planner, chat = self.predictor.planner, body.chat()
        if body.truncation == "auto":
            return planner.plan(
                self.prompter.of_newest(chat, planner.truncation_limit(body), planner.input_limit), body
            )
        return planner.plan(self.prompter.of_chat(chat, planner.input_limit), body)

    def _plan_completions(self, body: CompletionRequest) -> list[Plan]:
        planner, add_start = self.predictor.planner, body.add_special_tokens
        prompts = [self.prompter.of_text(prompt, planner.input_limit, add_start=add_start) for prompt in body.prompt]
        return [planner.plan(prompt, body) for prompt in prompts]

    async def _complete(
        self, request: Request, kind: type[Completion], plans: Sequence[Plan], options: OpenAIOptions
    ) -> Response:
        check_size(plans)
        model, streams_usage = self.predictor.spec.submission_id, bool(options.stream_options.include_usage)
        shape = kind(model, _reply_id(request), self.predictor.artifact, plans, streams_usage=streams_usage)
        return await self._answer(shape, plans, options.stream)

    async def _answer(self, shape: Completion | ResponseObject, plans: Sequence[Plan], streams: bool) -> Response:
        if not streams:
            replies = [Reply() for plan in plans for _ in range(plan.n)]
            results = await self._run(plans, lambda delta: replies[delta.choice].add(delta))
            headers = {USAGE_HEADER: str(usage_report(results))}
            # Thousands of log probabilities take long enough to hold up other requests' streams.
            return await asyncio.to_thread(lambda: JSONResponse(shape.whole(replies, results), headers=headers))

        async def produce(put: Callable[[Json], None]) -> UsageReport:
            def send(delta: Delta) -> None:
                for event in () if delta.is_empty else shape.events(delta):
                    put(event)

            for event in shape.last_events(results := await self._run(plans, send)):
                put(event)
            return usage_report(results)

        prompt_tokens = sum(len(plan.prompt.tokens) for plan in plans)
        is_typed, is_paced = isinstance(shape, ResponseObject), self.predictor.engine.name == "llama.cpp"
        return EventStream(produce, prompt_tokens, is_typed=is_typed, is_paced=is_paced)

    async def _run(self, plans: Sequence[Plan], emit: Callable[[Delta], None]) -> list[Result]:
        # Engines serve in order of arrival, so a batch that queued all at once would shut out everyone else.
        turns = asyncio.Semaphore(self.predictor.slots)

        async def run(plan: Plan, first: int) -> Result:
            async with turns:
                return plan, await self.predictor.run(plan, lambda d: emit(d._replace(choice=first + d.choice)))

        return await together(run(plan, position * plan.n) for position, plan in enumerate(plans))


def _reply_id(request: Request) -> str:
    return request.headers.get(REPLY_ID_HEADER) or uuid.uuid4().hex
