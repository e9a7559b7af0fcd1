"""Which engine serves a model."""

from modelyard import InvalidInput
from modelyard_predictor.engines import llama, vllm
from modelyard_predictor.engines.interface import Engine, EngineSetup


def engine_name(setup: EngineSetup) -> str:
    """The serving class decides. Otherwise a GPU with vLLM does, and then the artifact."""
    has_vllm = vllm.is_usable(setup.settings, is_given_a_gpu=setup.spec.gpu_fraction is not None)
    return setup.spec.engine or ("vllm" if has_vllm else setup.artifact.engine)


def start_engine(setup: EngineSetup) -> Engine:
    match engine_name(setup):
        case "llama.cpp":
            return llama.LlamaEngine(setup)
        case "vllm":
            return vllm.VllmEngine(setup)
        case "transformers":
            # Importing it takes seconds, which the other engines should not pay.
            from modelyard_predictor.engines.hf import TransformersEngine

            return TransformersEngine(setup)
        case unknown:
            raise InvalidInput(f"the artifact names an unknown engine, {unknown}", code="bad_artifact")
