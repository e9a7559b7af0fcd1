"""Talking to models. The gateway only finds the model: its predictor validates and answers the request."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from modelyard._domain.live_record import LiveRecord
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.conversations.recording import CONVERSATION_PATHS, RecordedResponse
from modelyard_gateway.dependencies import AppKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.relay import Call, RelayedResponse
from modelyard_gateway.traffic.trace import Trace

router = APIRouter(tags=["inference"])

_CHAT = {"model": "support-bot", "messages": [{"role": "user", "content": "Hello!"}]}
_COMPLETION = {"model": "support-bot", "prompt": "Once upon a time", "max_tokens": 32}
_RESPONSE = {"model": "support-bot", "input": "Hello!"}
_TEXT = {"model": "support-bot", "prompt": "Once upon a time"}
_TOKENS = {"model": "support-bot", "tokens": [1, 2]}
_PERSONA = {
    "memory": "Ada is a patient maths tutor.",
    "prompt": "A lesson on fractions.",
    "chat_history": [{"sender": "Student", "message": "What is a third of a half?"}],
    "bot_name": "Ada",
    "user_name": "Student",
}


class ModelRequest(BaseModel):
    """What the gateway reads of it."""

    model_config = ConfigDict(extra="allow")

    user: str | None = Field(None, coerce_numbers_to_str=True, description="The app's own name for its user")
    n: int | None = Field(None, ge=1, description="How many replies")


class OpenAIRequest(ModelRequest):
    """The other fields are those of OpenAI's API."""

    model: str = Field(description="An id or an alias")


class Model(BaseModel):
    id: str
    object: str = "model"
    created: int
    owned_by: str
    root: str = Field(description="The id that an alias points at, or else the id itself")
    max_model_len: int | None
    max_input_tokens: int | None


class Models(BaseModel):
    object: str = "list"
    data: list[Model]


@router.post("/v1/chat/completions")
@keeps_to_projects
async def chat_completions(
    body: Annotated[OpenAIRequest, Body(examples=[_CHAT])], request: Request, caller: AppKey, gateway: Context
) -> Response:
    return await _relayed(gateway, caller, body.model, "/v1/chat/completions", body, request)


@router.post("/v1/completions")
@keeps_to_projects
async def completions(
    body: Annotated[OpenAIRequest, Body(examples=[_COMPLETION])], request: Request, caller: AppKey, gateway: Context
) -> Response:
    return await _relayed(gateway, caller, body.model, "/v1/completions", body, request)


@router.post("/v1/responses")
@keeps_to_projects
async def responses(
    body: Annotated[OpenAIRequest, Body(examples=[_RESPONSE])], request: Request, caller: AppKey, gateway: Context
) -> Response:
    """Without stored state: each request carries the whole conversation."""
    return await _relayed(gateway, caller, body.model, "/v1/responses", body, request)


@router.post("/tokenize")
@keeps_to_projects
async def tokenize(
    body: Annotated[OpenAIRequest, Body(examples=[_TEXT])], request: Request, caller: AppKey, gateway: Context
) -> Response:
    """`{tokens, count, max_model_len}` for a `prompt`, or for `messages` and `tools`, as at vLLM."""
    return await _relayed(gateway, caller, body.model, "/tokenize", body, request)


@router.post("/detokenize")
@keeps_to_projects
async def detokenize(
    body: Annotated[OpenAIRequest, Body(examples=[_TOKENS])], request: Request, caller: AppKey, gateway: Context
) -> Response:
    """`{prompt}`, as at vLLM."""
    return await _relayed(gateway, caller, body.model, "/detokenize", body, request)


@router.post("/submissions/{id}/chat")
@keeps_to_projects
async def persona_chat(
    id: str,
    body: Annotated[ModelRequest, Body(examples=[_PERSONA])],
    request: Request,
    caller: AppKey,
    gateway: Context,
) -> Response:
    """`{id, model, model_input, model_output, choices}`, or a stream of `choices`. `id` may be an alias."""
    return await _relayed(gateway, caller, id, "/chat", body, request)


@router.get("/v1/models")
@keeps_to_projects
async def list_models(caller: AppKey, gateway: Context) -> Models:
    """The deployed models, and the aliases that point at them."""
    described = await asyncio.gather(
        *(_describe(gateway, record) for record in await gateway.directory.deployed(caller))
    )
    models = {model.id: model for model in described}
    for alias in await gateway.directory.aliases.values_or_known():
        if target := models.get(alias.target):
            models[alias.name] = target.model_copy(update={"id": alias.name})
    return Models(data=list(models.values()))


@router.get("/v1/models/{model}")
@keeps_to_projects
async def get_model(model: str, caller: AppKey, gateway: Context) -> Model:
    described = await _describe(gateway, await gateway.directory.route(model, caller))
    return described.model_copy(update={"id": model})


async def _relayed(
    gateway: Gateway, caller: KeyHolder, model: str, path: str, body: ModelRequest, request: Request
) -> Response:
    trace = Trace(wants_stream=bool(getattr(body, "stream", False)))
    call = Call(model, caller, path, await request.body(), body.user, body.n or 1, trace=trace)
    return RecordedResponse(gateway, call) if path in CONVERSATION_PATHS else RelayedResponse(gateway.relay, call)


async def _describe(gateway: Gateway, record: LiveRecord) -> Model:
    limits = await gateway.relay.limits(record)
    return Model(
        id=record.id,
        created=int(record.history[0].time.timestamp()),
        owned_by=record.owner,
        root=record.id,
        max_model_len=limits.max_model_len,
        max_input_tokens=limits.max_input_tokens,
    )
