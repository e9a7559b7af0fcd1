"""`modelyard quantize`: the quantizer alone, with no bus."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from modelyard._domain.errors import InvalidInput
from modelyard._domain.record import Artifact
from modelyard._domain.submission import Gates, Scheme, Submission, parse_submission, source_kind
from modelyard._domain.text import decode_text, read_limited
from modelyard._domain.verdicts import FidelityVerdict
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json, printable

app = typer.Typer()

_MAX_CALIBRATION_BYTES = 8 * 2**20


@app.command()
def quantize(
    model: Annotated[str, typer.Argument(help="A hub repo, a folder, or s3://bucket/prefix/.")],
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder for the artifact.")],
    scheme: Annotated[Scheme, typer.Option(help="8 bits, calibrated 4 bits, unchanged, or a mix.")] = "w8",
    bits: Annotated[float | None, typer.Option(help="The mean bits a weight for auto; 6.5 if not given.")] = None,
    group_size: Annotated[int, typer.Option(help="Weights that share a scale: 32, or 128 for Hopper GPUs.")] = 32,
    calibration: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Your own text, to calibrate w4 or auto on.")
    ] = None,
    revision: Annotated[str, typer.Option(help="A branch, tag or commit of a hub repo.")] = "main",
    subfolder: Annotated[str | None, typer.Option(help="Where the model is inside MODEL.")] = None,
    base_model: Annotated[str | None, typer.Option(help="The base of a LoRA adapter.")] = None,
    adapter_merged: Annotated[
        bool, typer.Option("--adapter-merged", help="The weights beside the adapter include it already.")
    ] = False,
    gguf: Annotated[bool, typer.Option("--gguf", help="Also write model.gguf, for llama.cpp.")] = False,
    fidelity: Annotated[bool, typer.Option(help="Run the model: for the fidelity check and reference.json.")] = True,
    max_kl: Annotated[float | None, typer.Option(help=f"Exit with 3 above this mean KL ({Gates().max_kl}).")] = None,
    json: JsonFlag = False,
) -> None:
    """Quantize one model into a folder that transformers and vLLM load."""
    asks_for_kl = max_kl is not None
    if asks_for_kl and (not fidelity or scheme == "none"):
        raise typer.BadParameter("--max-kl needs a measurement, which --no-fidelity and --scheme none rule out")
    quantization = {"scheme": scheme, "bits": bits, "group_size": group_size}
    wanted = _submission(
        calibration,
        model_repo=_location(model),
        revision=revision,
        subfolder=subfolder,
        base_model=base_model and _location(base_model),
        adapter_merged=adapter_merged,
        quantization=quantization,
        gates={"max_kl": max_kl} if asks_for_kl else {},
    )
    from modelyard_quantizer.jobs.startup import heavy_imports
    from modelyard_quantizer.settings import QuantizerSettings

    with heavy_imports():
        from modelyard_quantizer.standalone import quantize_into

        import_module("transformers.models.auto.tokenization_auto")

    # Exiting by an exception lets the unfinished files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with _progress_bars() as report:
        artifact, measured = quantize_into(
            folder, wanted, QuantizerSettings.load(), report, gguf=gguf, fidelity=fidelity, asks_for_kl=asks_for_kl
        )
    verdict = measured.verdict(wanted.gates.max_kl) if measured else None
    if json:
        print_json({"artifact": artifact, "verdicts": {"fidelity": verdict} if verdict else {}})
    else:
        out.print(printable("\n".join(_report(folder, artifact, verdict))), soft_wrap=True)
    if verdict and verdict.outcome == "failed":
        raise typer.Exit(Exit.GATE_FAILED)


def _location(name: str) -> str:
    """On the command line, a folder that exists wins over a hub repo of the same name."""
    is_folder = source_kind(name) == "folder" or (source_kind(name) == "hub" and Path(name).is_dir())
    return str(Path(name).absolute()) if name and is_folder and not name.startswith("~") else name


def _submission(calibration: Path | None, **fields: Any) -> Submission:
    try:
        if calibration:
            fields["quantization"]["calibration_text"] = "checked with the other options"
        wanted = parse_submission(fields)
    except InvalidInput as error:
        raise typer.BadParameter(printable(error.message)) from None
    if calibration:
        # Set afterwards, because a file may be larger than a submission may.
        wanted.quantization.calibration_text = _read_calibration(calibration)
    return wanted


def _read_calibration(path: Path) -> str:
    try:
        with path.open("rb") as file:
            text = decode_text(read_limited(file, _MAX_CALIBRATION_BYTES)).strip()
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}", code=error.code) from None
    if not text:
        raise InvalidInput(f"{path} holds no text", code="calibration_too_short")
    return text


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int, str], None]]:
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[amount]}")
    bars: dict[str, TaskID] = {}
    with Progress(*columns, TimeElapsedColumn(), console=err, disable=not err.is_terminal) as progress:

        def report(label: str, done: int, total: int, unit: str) -> None:
            amount = f"{decimal(done)} of {decimal(total)}" if unit == "bytes" else ""
            if label not in bars:
                bars[label] = progress.add_task(label, total=total, amount=amount)
            progress.update(bars[label], completed=done, amount=amount)

        yield report


def _report(folder: Path, artifact: Artifact, verdict: FidelityVerdict | None) -> Iterator[str]:
    bits = f", {artifact.bits_per_weight:g} bits a weight" if artifact.bits_per_weight else ""
    yield f"model     {artifact.architecture}, {artifact.parameters:,} parameters"
    if artifact.revision:
        yield f"revision  {artifact.revision}"
    share = artifact.quantized_share or 0
    yield f"scheme    {artifact.scheme}{bits}" + (f", {share:.0%} of the linear weights" if 0 < share < 1 else "")
    yield f"artifact  {folder}, {decimal(artifact.bytes)}, for {artifact.engine}"
    if verdict:
        figures = f"mean KL {verdict.mean_kl:.3g}, same top token {verdict.top1_agreement:.1%}"
        yield f"fidelity  {verdict.outcome}: {verdict.reason or figures}"
    yield from (f"note      {note}" for note in artifact.notes)
