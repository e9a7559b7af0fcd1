"""Talking to models. The gateway only finds the model: its predictor validates and answers the request."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from modelyard._domain.live_record import LiveRecord
from modelyard_gateway.dependencies import AnyKey, Context
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.relay import RelayedResponse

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


class OpenAIRequest(BaseModel):
    """The other fields are those of OpenAI's API."""

    model_config = ConfigDict(extra="allow")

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
async def chat_completions(
    body: Annotated[OpenAIRequest, Body(examples=[_CHAT])], request: Request, caller: AnyKey, gateway: Context
) -> Response:
    return RelayedResponse(gateway.relay, body.model, caller, "/v1/chat/completions", await request.body())


@router.post("/v1/completions")
async def completions(
    body: Annotated[OpenAIRequest, Body(examples=[_COMPLETION])], request: Request, caller: AnyKey, gateway: Context
) -> Response:
    return RelayedResponse(gateway.relay, body.model, caller, "/v1/completions", await request.body())


@router.post("/v1/responses")
async def responses(
    body: Annotated[OpenAIRequest, Body(examples=[_RESPONSE])], request: Request, caller: AnyKey, gateway: Context
) -> Response:
    """Without stored state: each request carries the whole conversation."""
    return RelayedResponse(gateway.relay, body.model, caller, "/v1/responses", await request.body())


@router.post("/tokenize")
async def tokenize(
    body: Annotated[OpenAIRequest, Body(examples=[_TEXT])], request: Request, caller: AnyKey, gateway: Context
) -> Response:
    """`{tokens, count, max_model_len}` for a `prompt`, or for `messages` and `tools`, as at vLLM."""
    return RelayedResponse(gateway.relay, body.model, caller, "/tokenize", await request.body())


@router.post("/detokenize")
async def detokenize(
    body: Annotated[OpenAIRequest, Body(examples=[_TOKENS])], request: Request, caller: AnyKey, gateway: Context
) -> Response:
    """`{prompt}`, as at vLLM."""
    return RelayedResponse(gateway.relay, body.model, caller, "/detokenize", await request.body())


@router.post("/submissions/{id}/chat")
async def persona_chat(
    id: str,
    body: Annotated[dict[str, Any], Body(examples=[_PERSONA])],
    request: Request,
    caller: AnyKey,
    gateway: Context,
) -> Response:
    """`{model_input, model_output}`, through the formatter and the reward model. `id` may be an alias."""
    return RelayedResponse(gateway.relay, id, caller, "/chat", await request.body())


@router.get("/v1/models")
async def list_models(_: AnyKey, gateway: Context) -> Models:
    """The deployed models, and the aliases that point at them."""
    described = await asyncio.gather(*(_describe(gateway, record) for record in await gateway.directory.deployed()))
    models = {model.id: model for model in described}
    for alias in await gateway.directory.aliases.values_or_known():
        if target := models.get(alias.target):
            models[alias.name] = target.model_copy(update={"id": alias.name})
    return Models(data=list(models.values()))


@router.get("/v1/models/{model}")
async def get_model(model: str, caller: AnyKey, gateway: Context) -> Model:
    described = await _describe(gateway, await gateway.directory.route(model, caller))
    return described.model_copy(update={"id": model})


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
