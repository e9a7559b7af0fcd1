"""The predictor: one model behind an OpenAI-compatible API. The deployer starts it, and it does not use the bus.

If it cannot go on, the cause is its last log line. Its exit status is then 2 if the model can never be served, else 1.
"""

import asyncio
import os
import signal
import sys
from contextlib import ExitStack, closing
from dataclasses import replace

import structlog
import uvloop

from modelyard import InvalidInput, ModelyardError, Unavailable
from modelyard._domain.names import twin_name
from modelyard._runtime.logging import configure_logging
from modelyard._store import open_store
from modelyard_predictor.api.routes import Api
from modelyard_predictor.api.server import serve
from modelyard_predictor.concurrency import first_of
from modelyard_predictor.engines.interface import EngineSetup
from modelyard_predictor.engines.selection import engine_name, start_engine
from modelyard_predictor.engines.watchdog import Watchdog
from modelyard_predictor.environment import prepare_libraries
from modelyard_predictor.model.artifact import Artifact
from modelyard_predictor.predictor import Predictor, Scorer
from modelyard_predictor.prompts.messages import Chat
from modelyard_predictor.prompts.prompter import Prompter
from modelyard_predictor.reference_check import check_reference
from modelyard_predictor.schemas.options import ChoiceOptions
from modelyard_predictor.settings import PredictorSettings

log = structlog.get_logger()

_SECONDS_TO_DIE = 20


def main() -> None:
    configure_logging("predictor")
    prepare_libraries()
    # While it serves, uvicorn takes these signals, drains, and then raises them again.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        _run(PredictorSettings.load())
    except ModelyardError as error:
        log.error(error.message, code=error.code)
        # Unlike `sys.exit`, this does not wait for a thread that hangs.
        os._exit(2 if isinstance(error, InvalidInput) and error.code != "invalid_setting" else 1)
    except Exception as error:
        log.exception(f"the predictor failed: {error!r}")
        os._exit(1)


def _run(settings: PredictorSettings) -> None:
    spec, key = settings.predictor_spec, settings.predictor_key
    if spec is None or key is None:
        raise InvalidInput("set MODELYARD_PREDICTOR_SPEC and MODELYARD_PREDICTOR_KEY", code="invalid_setting")
    configure_logging("predictor", settings.log_level)
    structlog.contextvars.bind_contextvars(submission_id=spec.submission_id)
    artifact = Artifact(settings.model_dir or open_store(settings, "models").fetch(*spec.stored_model))
    setup = EngineSetup(artifact, spec, settings)
    # vLLM takes what it finds free on its GPU. Any other engine loads while the reward model does.
    scorer = _load_scorer(setup) if engine_name(setup) == "vllm" else None
    with ExitStack() as stack:
        engine = stack.enter_context(closing(Watchdog(start_engine(setup), settings.engine_hang_seconds)))
        prompter = stack.enter_context(
            closing(Prompter(artifact, spec.formatter, spec.generation_params.chat_template_kwargs))
        )
        api = Api(Predictor(spec, engine, artifact, scorer or _load_scorer(setup)), prompter)
        uvloop.run(_serve_when_ready(api, setup, key.get_secret_value()))


def _load_scorer(setup: EngineSetup) -> Scorer | None:
    if not setup.spec.has_reward_model:
        return None
    from modelyard_predictor.reward import RewardModel  # It imports torch, which takes seconds.

    folder = setup.settings.reward_dir or open_store(setup.settings, "rewards").fetch(*setup.spec.stored_reward_model)
    return RewardModel(folder, setup.threads).score


async def _serve_when_ready(api: Api, setup: EngineSetup, key: str) -> None:
    engine = api.predictor.engine
    await engine.ready()
    # One token through the template, the engine and the reward model, so that being healthy means being able to answer.
    prompt = api.prompter.of_chat(Chat([{"role": "user", "content": "Hi"}]), sys.maxsize)
    prompt = replace(prompt, tokens=prompt.tokens[: api.predictor.planner.input_limit])

    async def try_out() -> None:
        try:
            if setup.spec.name != twin_name(setup.spec.submission_id):  # A twin's replies are only timed.
                await check_reference(setup.artifact, api.prompter, engine, setup.spec)
            await api.predictor.run(api.predictor.planner.plan(prompt, ChoiceOptions(max_tokens=1)), lambda _: None)
        except Unavailable as error:
            # A dying engine's answer says only that it failed. Its exit, which `watch` reports, names the cause.
            if error.code == "engine_failed":
                await asyncio.sleep(_SECONDS_TO_DIE)
            raise

    await first_of(try_out(), engine.watch())
    await serve(api, setup.settings, key)
