"""From a checkpoint to a finished artifact folder. The command and the service both run this."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from modelyard._domain.artifact_files import GGUF_FILE
from modelyard._domain.errors import InvalidInput
from modelyard._domain.sampling import checkpoint_defaults
from modelyard._domain.submission import Quantization
from modelyard._store.manifest import Manifest, StoredFile
from modelyard_quantizer.artifact.ollama import ollama_template
from modelyard_quantizer.intake.checkpoint import Checkpoint
from modelyard_quantizer.intake.load import load_model
from modelyard_quantizer.intake.model import Model
from modelyard_quantizer.intake.tokenizer import Vocabulary, opening_tokens, read_vocabulary
from modelyard_quantizer.llamacpp import Unservable
from modelyard_quantizer.llamacpp.families import family_of
from modelyard_quantizer.llamacpp.probe import probing
from modelyard_quantizer.llamacpp.repack import packing_obstacle, write_gguf
from modelyard_quantizer.parallel import Work
from modelyard_quantizer.progress import Report
from modelyard_quantizer.quantization.chat_files import write_chat_files
from modelyard_quantizer.quantization.compressed import Plan, write_config, write_weights
from modelyard_quantizer.quantization.device import on_any_device
from modelyard_quantizer.quantization.grid import Grid
from modelyard_quantizer.quantization.schemes import (
    estimated_bytes,
    mean_bits,
    quantizable_modules,
    quantized_share,
    why_unquantized,
)
from modelyard_quantizer.quantization.windows import Windows
from modelyard_quantizer.sources import Sources
from modelyard_quantizer.summary import Summary

# Raise it with every change to what is built from the same input, or an artifact would outlive its fix by reuse.
RECIPE_REVISION = 5

_FALLBACK = "served by transformers, not llama.cpp, because {}"
_OTHER_SPLIT = (
    "llama.cpp splits words with combining marks, as in Hindi, unlike the model's tokenizer; that matters only to "
    "other programs that run model.gguf, as Modelyard gives llama.cpp the tokenizer's own ids"
)


@dataclass(frozen=True)
class Recipe:
    quantization: Quantization
    gguf: bool = True
    # Whether the model is run, for the fidelity verdict and the reference.
    fidelity: bool = True
    # The user set `max_kl`, so a model that gets no fidelity verdict is refused.
    asks_for_kl: bool = False


def require_measurable(recipe: Recipe, reason: str | None) -> None:
    """`reason` says why nothing would be quantized, if that is so."""
    if reason and recipe.asks_for_kl:
        message = (
            f"max_kl was set, and there is no loss to measure, because {reason}; "
            "submit weights that can be quantized, or leave max_kl out"
        )
        raise InvalidInput(message, code="gate_unmeasurable")


def fetch(checkpoint: Checkpoint, recipe: Recipe, sources: Sources, report: Report) -> None:
    """Download the weights, if there is room for them and for what is made from them."""
    made = estimated_bytes(checkpoint, recipe.quantization) * (2 if recipe.gguf else 1)
    sources.reserve.require_room(
        [*checkpoint.space_to_download(), (sources.scratch, made + checkpoint.bytes_to_convert)]
    )
    checkpoint.download(report)


def build(checkpoint: Checkpoint, recipe: Recipe, folder: Path, sources: Sources, report: Report) -> Summary:
    """Fill `folder`, which is made here. The scratch folder is on the same file system, and the caller removes it."""

    def from_the_start() -> Summary:
        shutil.rmtree(folder, ignore_errors=True)
        return _build(checkpoint, recipe, folder, sources, report)

    summary, notes = on_any_device(from_the_start)
    summary.notes += notes
    return summary


def _build(checkpoint: Checkpoint, recipe: Recipe, folder: Path, sources: Sources, report: Report) -> Summary:
    require_measurable(recipe, why_unquantized(checkpoint, recipe.quantization))
    scratch = sources.scratch
    vocabulary = read_vocabulary(checkpoint.tokenizer_source, checkpoint.saved_config, scratch)
    fetch(checkpoint, recipe, sources, report)
    model = load_model(checkpoint, scratch)
    folder.mkdir()
    chat = write_chat_files(
        folder, vocabulary, model.layout.vocabulary_size, model.config, checkpoint.generation_config
    )
    modules, scheme_notes = quantizable_modules(model, recipe.quantization)
    require_measurable(recipe, None if modules else model.opaque or "none of its layers can be quantized")
    defaults, sampling_notes = checkpoint_defaults(checkpoint.generation_config)
    summary = _describe(model, [*model.notes, *chat.notes, *scheme_notes, *sampling_notes])
    summary.generation_defaults = defaults
    with _repacking(model, folder, scratch, summary, vocabulary) if recipe.gguf else nullcontext(_skip) as repack:
        plan = _quantize(model, modules, recipe.quantization, vocabulary, folder, report)
        write_config(folder, model, plan, eos_token_id=chat.end_tokens or None)
        if plan:
            summary.scheme, summary.bits_per_weight = recipe.quantization.scheme, round(mean_bits(model, plan), 4)
        summary.quantized_share = quantized_share(model, plan)
        if recipe.fidelity:
            from modelyard_quantizer.artifact.measure import measure

            measure(checkpoint, model, vocabulary, folder, summary, report, meanwhile=repack)
        else:
            repack(report)
    return summary


def manifest_of(folder: Path, engine: str, details: dict[str, object]) -> Manifest:
    with ThreadPoolExecutor() as pool:
        files = list(pool.map(partial(StoredFile.of, folder), sorted(path.name for path in folder.iterdir())))
    return Manifest(engine=engine, files=files, details=details)


def _describe(model: Model, notes: list[str]) -> Summary:
    """The model as transformers serves it on a CPU, in float32."""
    layout = model.layout
    return Summary(
        architecture=layout.architecture,
        parameters=layout.parameters,
        context_tokens=layout.context_tokens,
        serving_bytes=4 * layout.parameters,
        kv_bytes_per_token=4 * (layout.kv_values_per_token or 0),
        state_bytes=4 * layout.state_values or None,
        notes=notes,
    )


def _quantize(
    model: Model, modules: list[str], options: Quantization, vocabulary: Vocabulary, folder: Path, report: Report
) -> Plan:
    plan = dict.fromkeys(modules, Grid(4 if options.scheme == "w4" else 8, options.group_size))
    if not plan or options.scheme == "w8":
        write_weights(folder, model, plan, report)
        return plan
    # Only running the model needs transformers' models, which take longer to import than w8 takes in all.
    from modelyard_quantizer.quantization.calibration import calibrate
    from modelyard_quantizer.quantization.sensitivity import mixed_plan

    windows = Windows(vocabulary.whole_tokenizer(), model.layout.context_tokens)
    tokens = windows.for_calibration(options.calibration_text)
    if options.bits is not None:
        plan = mixed_plan(model, modules, options.bits, options.group_size, tokens, report)
    write_weights(folder, model, plan, report, partial(calibrate, model, plan, tokens, report))
    return plan


@contextmanager
def _repacking(model: Model, folder: Path, scratch: Path, summary: Summary, vocabulary: Vocabulary) -> Iterator[Work]:
    """llama.cpp tries the tokenizer while the block writes the weights. The work then adds the GGUF, if it can."""
    try:
        family = family_of(model.config, model.layout)
        reason = packing_obstacle(model.config)
    except Unservable as error:
        reason = str(error)
    if reason:
        summary.notes.append(_FALLBACK.format(reason))
        yield _skip
        return
    start = opening_tokens(vocabulary.tokenizer)

    def repack(report: Report) -> None:
        try:
            agreement = await_probe()
            write_gguf(folder, family, agreement.pre_tokenizer, bool(start), report)
        except Unservable as error:
            summary.notes.append(_FALLBACK.format(error))
        else:
            summary.engine, summary.serving_bytes = "llama.cpp", (folder / GGUF_FILE).stat().st_size
            summary.notes += [] if agreement.is_exact else [_OTHER_SPLIT]

    with probing(folder, scratch) as await_probe:
        yield repack
    if summary.engine != "llama.cpp":
        return
    summary.ollama_template = ollama_template(folder, str(vocabulary.tokenizer.id_to_token(start[0])) if start else "")
    summary.kv_bytes_per_token //= 2  # Its cache is float16.
    summary.context_tokens = family.context_tokens
    if family.context_tokens < family.decoder.max_position_embeddings:
        summary.notes.append(family.context_note)


def _skip(_: Report) -> None:
    pass
