"""Every engine that this machine has, started in the test's own process, and the predictor's routes in front of one."""

import os
import shutil
from contextlib import AsyncExitStack, asynccontextmanager, closing

import httpx2
import openai
import pytest
from starlette.applications import Starlette

from modelyard import ModelyardError
from modelyard_predictor.api.http import response_to
from modelyard_predictor.api.routes import Api
from modelyard_predictor.engines import vllm
from modelyard_predictor.engines.interface import EngineSetup
from modelyard_predictor.engines.selection import start_engine
from modelyard_predictor.predictor import Predictor
from modelyard_predictor.prompts.prompter import Prompter
from modelyard_predictor.settings import PredictorSettings
from tests.predictor.harness import VLLM, VLLM_FLAGS, spec_of

LLAMA_SERVER = os.environ.get("MODELYARD_TEST_LLAMA_SERVER") or shutil.which("llama-server")
HAS_VLLM = VLLM or vllm.is_usable(PredictorSettings())
ENGINES = [
    "llama.cpp",
    pytest.param("llama-server", marks=pytest.mark.skipif(not LLAMA_SERVER, reason="llama-server is not on PATH")),
    "transformers",
    pytest.param("vllm", marks=pytest.mark.skipif(not HAS_VLLM, reason="make test-vllm runs it")),
]
IN_MODULE_LOOP = [pytest.mark.asyncio(loop_scope="module"), *([pytest.mark.timeout(900)] if VLLM else [])]
# vLLM's CPU build cannot load 8-bit weights.
SCHEME = "none" if VLLM else "w8"
SLOTS = 4


@asynccontextmanager
async def started_engine(name, artifact):
    program = LLAMA_SERVER if name == "llama-server" else None
    spec = spec_of(engine="llama.cpp" if program else name, slots=SLOTS)
    spec.engine_args = VLLM_FLAGS if VLLM and name == "vllm" else []
    settings = PredictorSettings(llama_server=program, vllm_program=VLLM, engine_threads=1, kv_cache_mib=1)
    with closing(start_engine(EngineSetup(artifact, spec, settings))) as engine:
        await engine.ready()
        yield engine


@asynccontextmanager
async def clients_of(engine_name, artifacts, **generation_params):
    """An official client for each artifact. They differ only in their templates, so they share an engine.

    Their reward model prefers the shorter answer.
    """
    spec, clients = spec_of(generation_params=generation_params), {}
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(started_engine(engine_name, next(iter(artifacts.values()))))
        for name, artifact in artifacts.items():
            predictor = Predictor(spec, engine, artifact, lambda _, answers: [-len(answer) for answer in answers])
            api = Api(predictor, stack.enter_context(closing(Prompter(artifact, None))))
            app = Starlette(routes=api.routes(), exception_handlers={ModelyardError: lambda _, e: response_to(e)})
            http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app))
            client = openai.AsyncOpenAI(base_url="http://predictor/v1", api_key="-", max_retries=0, http_client=http)
            clients[name] = await stack.enter_async_context(client)
        yield clients
