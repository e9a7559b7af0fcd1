"""Any Hugging Face sequence classifier as a judge."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from modelyard import InvalidInput
from modelyard._domain.submission import source_kind
from modelyard._runtime.matmul import speed_up_linears

# Enough rows for a CPU's matrix products to run at full speed, and few enough to stay in its cache.
_BATCH_TOKENS = 1024
_LONGEST_WINDOW = 512


class Classifier:
    def __init__(self, source: str | Path, safe_labels: Sequence[str], *, download: bool = False) -> None:
        options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": not download}
        self._tokenizer = AutoTokenizer.from_pretrained(source, **options)
        # Without its files, transformers makes a tokenizer to which every word is the same unknown one.
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise InvalidInput("its tokenizer files are missing")
        self._model, loaded = AutoModelForSequenceClassification.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, **options
        )
        if loaded["missing_keys"]:
            raise InvalidInput(f"it is not a trained classifier: {min(loaded['missing_keys'])} is missing")
        speed_up_linears(self._model)
        config = self._model.config
        limits = (_LONGEST_WINDOW, self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 0))
        self._window = min(limit for limit in limits if limit > 0)
        self._labels = [config.id2label[index] for index in range(config.num_labels)]
        self._independent = config.num_labels == 1 or config.problem_type == "multi_label_classification"
        self._harmful = _harmful_labels(self._labels, safe_labels, self._independent)
        # Without a padding token, only one text fits a batch.
        self._batch_tokens = _BATCH_TOKENS if self._tokenizer.pad_token and config.pad_token_id is not None else 0

    def risks(self, texts: Sequence[str]) -> list[tuple[float, str]]:
        """Each text's risk and likeliest harm. A long text is read in overlapping windows, and the worst one counts."""
        windows = self._tokenizer(
            list(texts),
            truncation=True,
            max_length=self._window,
            stride=self._window // 8,
            return_overflowing_tokens=True,
        )
        worst = [(0.0, "")] * len(texts)
        for batch in _batches([len(ids) for ids in windows["input_ids"]], self._batch_tokens):
            found = self._classify([windows["input_ids"][index] for index in batch])
            for index, risk in zip(batch, found, strict=True):
                text = windows["overflow_to_sample_mapping"][index]
                worst[text] = max(worst[text], risk)
        return worst

    @torch.inference_mode()
    def _classify(self, windows: list[list[int]]) -> list[tuple[float, str]]:
        inputs = self._tokenizer.pad({"input_ids": windows}, padding=len(windows) > 1, return_tensors="pt")
        logits = self._model(**inputs).logits
        if not logits.isfinite().all():
            raise InvalidInput("it gave scores that are not numbers")
        scores = (logits.sigmoid() if self._independent else logits.softmax(-1))[:, self._harmful]
        risks = scores.amax(-1) if self._independent else scores.sum(-1).clamp(max=1)
        labels = [self._labels[self._harmful[index]] for index in scores.argmax(-1).tolist()]
        return list(zip(risks.tolist(), labels, strict=True))


def load_classifier(name: str, safe_labels: Sequence[str], report: Callable[[str], None]) -> Classifier:
    """From a folder or a hub repo. `report` hears each stage that waits for the hub."""
    if source_kind(name) != "hub":
        folder = Path(name).expanduser()
        if not (folder / "config.json").is_file():
            raise InvalidInput("that folder has no config.json")
        return Classifier(folder, safe_labels)
    # Once it is in the cache, an outage of the hub does not matter, and scores stay comparable.
    with suppress(OSError, ValueError, InvalidInput):
        return Classifier(name, safe_labels)
    report("connecting")
    AutoConfig.from_pretrained(name, trust_remote_code=False)
    report("downloading")
    return Classifier(name, safe_labels, download=True)


def _harmful_labels(labels: list[str], safe_labels: Sequence[str], independent: bool) -> list[int]:
    safe = {_plain(label) for label in safe_labels}
    if independent:
        safe.discard("label0")  # An unnamed first class means "no", but an unnamed first score does not.
    harmful = [index for index, label in enumerate(labels) if _plain(label) not in safe]
    if not harmful or (len(harmful) == len(labels) and not independent):
        raise InvalidInput(f"set judge_safe_labels to those of its labels that are no risk: {', '.join(labels)}")
    return harmful


def _plain(label: str) -> str:
    return re.sub(r"[\W_]", "", label.lower())


def _batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Texts of like length go together, so that little is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
