"""Submitting each checkpoint in a trainer's folder, once."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import modelyard
from modelyard import Conflict, InvalidInput, Record
from modelyard._domain.steps import RUN_LABEL, STEP_LABEL, by_step
from modelyard._domain.text import reading
from modelyard_cli import steps
from modelyard_cli.output import Exit, err, out, print_json, printable
from modelyard_cli.progress import require_one_output, require_wait_for, wait_with_progress
from modelyard_cli.report import exit_status, table

if TYPE_CHECKING:
    from modelyard import Client

Send = Callable[["Client", dict[str, Any]], Record]

_CHECKPOINT = re.compile(r"checkpoint-([0-9]{1,15})")
# transformers' trainers write it last.
_STATE_FILE = "trainer_state.json"
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
_SAMPLES, _SAMPLE_BYTES = 64, 2**14


def submit_checkpoints(
    submission: dict[str, Any], send: Send, *, wait: bool, timeout: float | None, quiet: bool, as_json: bool
) -> Exit:
    """With `wait`, the status is that of the first checkpoint that did not pass."""
    require_wait_for(timeout, wait)
    require_one_output(quiet, as_json)
    deadline = None if timeout is None else time.monotonic() + timeout
    records: list[Record] = []
    refusals: list[str] = []
    with modelyard.Client() as client:

        def settled(record: Record) -> Record:
            left = deadline and max(deadline - time.monotonic(), 0)
            return (
                client.wait(record.id, timeout=left) if quiet else wait_with_progress(client, record.id, timeout=left)
            )

        for record in _submit_each(client, submission, send, settled):
            if isinstance(record, InvalidInput):
                refusals += record.reasons
                continue
            records.append(record)
            if quiet:
                print(record.id, flush=True)
        if wait:
            records = [settled(record) if record.status == "pending" else client.get(record.id) for record in records]
    if as_json:
        print_json({"items": records, "next": None})
    elif records and not quiet:
        header, *rows = steps.cells(by_step(records))
        out.print(table(header, rows))
    if refusals:
        raise InvalidInput(list(dict.fromkeys(refusals)))
    return next(filter(None, map(exit_status, records)), Exit.OK) if wait else Exit.OK


def _submit_each(
    client: "Client", submission: dict[str, Any], send: Send, settled: Callable[[Record], Record]
) -> Iterator[Record | InvalidInput]:
    """One that is refused does not keep out the later ones."""
    if given := next((name for name in ("request_id", "subfolder") if submission.get(name)), None):
        raise typer.BadParameter(f"sets each checkpoint's {given} itself", param_hint="--checkpoints")
    run, project = Path(submission["model_repo"]), submission.get("project", "default")
    labels = {RUN_LABEL: submission.get("model_name") or run.name, **submission.get("labels", {})}
    checkpoints = _checkpoints(run)
    earlier = {
        each.submission.request_id: each for each in client.list(project=project, labels={RUN_LABEL: labels[RUN_LABEL]})
    }
    pending: list[Record] = []

    def send_when_there_is_room(checkpoint: dict[str, Any]) -> Record:
        while True:
            try:
                return send(client, checkpoint)
            except Conflict as error:
                if error.code != "quota_exceeded" or not pending:
                    raise
                _note(f"{checkpoint['subfolder']} waits for room in your quota")
                settled(pending.pop(0))

    for step, folder in checkpoints:
        request_id = f"{folder.name}-{_fingerprint(folder, f'{project} {labels[RUN_LABEL]}')}"
        own = {"subfolder": folder.name, "request_id": request_id, "labels": labels | {STEP_LABEL: str(step)}}
        if record := earlier.get(request_id):
            _note(f"{folder.name} is {record.id} already")
        try:
            record = record or send_when_there_is_room(submission | own | {"after_checks": "park"})
        except InvalidInput as refusal:
            yield refusal
        else:
            pending += [record] if record.status == "pending" else []
            yield record


def _checkpoints(run: Path) -> list[tuple[int, Path]]:
    if not (run.is_absolute() and run.is_dir()):
        raise InvalidInput(f"--checkpoints needs a folder on this machine, and {run} is none")
    named = ((_CHECKPOINT.fullmatch(path.name), path) for path in run.glob("checkpoint-*") if path.is_dir())
    found = sorted((int(name[1]), path) for name, path in named if name)
    if not found:
        raise InvalidInput(f"{run} has no folder named like checkpoint-500")
    has_state = [(path / _STATE_FILE).exists() for _, path in found]
    if any(has_state) and not has_state[-1]:
        _note(f"{found.pop()[1].name} is left for next time: it has no {_STATE_FILE} yet")
    return found


def _fingerprint(folder: Path, scope: str) -> str:
    """By samples of its weights, so that a copy is known again and a new training in the same folder is not."""
    digest = hashlib.sha256(scope.encode())
    for path in sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern)):
        with reading(path) as file:
            size = os.fstat(file.fileno()).st_size
            for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                file.seek(start)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _note(text: str) -> None:
    err.print(printable(text), style="dim", soft_wrap=True)
