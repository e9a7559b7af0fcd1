"""The reward model: any sequence classifier, scoring a context followed by each candidate."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from modelyard import InvalidInput
from modelyard_predictor.model.pretrained import load_pretrained
from modelyard_predictor.predictor import REWARD_CHARACTERS

_WINDOW_TOKENS = 256


class RewardModel:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = load_pretrained(AutoModelForSequenceClassification, folder, threads)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
        except (ValueError, OSError, ImportError) as error:
            raise InvalidInput(f"the reward model's tokenizer cannot be read: {error}", code="bad_artifact") from None
        self._tokenizer.truncation_side = "left"
        self._config = self._model.config.get_text_config()
        self._rows = self._model.get_input_embeddings().num_embeddings
        positions = getattr(self._config, "max_position_embeddings", None) or _WINDOW_TOKENS
        self._window = min(_WINDOW_TOKENS, self._tokenizer.model_max_length, positions)
        pad = self._config.pad_token_id
        self._own_pad = pad if pad is not None and 0 <= pad < self._rows else None
        self._lock = threading.Lock()

    @torch.inference_mode()
    def score(self, context: str, candidates: Sequence[str]) -> list[float]:
        """The only logit, or else the last, for the last 256 tokens of each text. It blocks."""
        distinct = list(dict.fromkeys(candidates))
        with self._lock:
            encoded = self._tokenizer(
                [(context + candidate)[-REWARD_CHARACTERS:] for candidate in distinct],
                truncation=True,
                max_length=self._window,
            )
            # A token with no embedding row is left out.
            rows = [[token for token in row if token < self._rows] or [0] for row in encoded["input_ids"]]
            logits = self._model(**self._padded(rows)).logits
        scores = dict(zip(distinct, logits[:, -1].float().nan_to_num(nan=-1e30).tolist(), strict=True))
        return [scores[candidate] for candidate in candidates]

    def _padded(self, rows: list[list[int]]) -> dict[str, torch.Tensor]:
        if (pad := self._own_pad) is None:
            # A decoder finds each text's end by its padding, and GPT-2 has no token for that. Any unused one will do.
            used = {row[-1] for row in rows}
            pad = next(token for token in range(self._rows) if token not in used)
            self._model.config.pad_token_id = self._config.pad_token_id = pad
        width = max(map(len, rows))
        tokens = [row + [pad] * (width - len(row)) for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return {"input_ids": self._tensor(tokens), "attention_mask": self._tensor(mask)}

    def _tensor(self, rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor(rows, device=self._model.device)
