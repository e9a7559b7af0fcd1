"""The reward model: any sequence classifier, scoring a context followed by each candidate."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.tokenization_utils_base import LARGE_INTEGER

from modelyard import InvalidInput
from modelyard_predictor.model.pretrained import load_pretrained

# For a model that names no limit.
_WINDOW_IF_UNNAMED = 4096
_AMPLE_CHARACTERS_PER_TOKEN = 64
# Long texts are scored a few at a time, which bounds the memory.
_BATCH_TOKENS = 8192


class RewardModel:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = load_pretrained(AutoModelForSequenceClassification, folder, threads)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
        except (ValueError, OSError, ImportError) as error:
            raise InvalidInput(f"the reward model's tokenizer cannot be read: {error}", code="bad_artifact") from None
        self._tokenizer.truncation_side = "left"
        self._config = self._model.config.get_text_config()
        self._config.use_cache = False
        self._rows = self._model.get_input_embeddings().num_embeddings
        self._window = self._readable_tokens()
        pad = self._config.pad_token_id
        self._own_pad = pad if pad is not None and 0 <= pad < self._rows else None
        self._lock = threading.Lock()

    @torch.inference_mode()
    def score(self, context: str, candidates: Sequence[str]) -> list[float]:
        """The only logit, or else the last, for as much of the end of each text as the model can read. It blocks."""
        distinct = list(dict.fromkeys(candidates))
        with self._lock:
            encoded = self._tokenizer(
                [(context + candidate)[-self._window * _AMPLE_CHARACTERS_PER_TOKEN :] for candidate in distinct],
                truncation=True,
                max_length=self._window,
            )
            # A token with no embedding row is left out.
            rows = [[token for token in row if token < self._rows] or [0] for row in encoded["input_ids"]]
            step = max(_BATCH_TOKENS // max(map(len, rows)), 1)
            batches = (self._padded(rows[start : start + step]) for start in range(0, len(rows), step))
            logits = torch.cat([self._model(**batch).logits for batch in batches])
        scores = dict(zip(distinct, logits[:, -1].float().nan_to_num(nan=-1e30).tolist(), strict=True))
        return [scores[candidate] for candidate in candidates]

    def _readable_tokens(self) -> int:
        positions = getattr(self._config, "max_position_embeddings", None) or 0
        # RoBERTa and its kin number their positions from after the pad token's.
        table = getattr(getattr(self._model.base_model, "embeddings", None), "position_embeddings", None)
        if (skipped := getattr(table, "padding_idx", None)) is not None:
            positions -= skipped + 1
        named = [limit for limit in (positions, self._tokenizer.model_max_length) if 0 < limit < LARGE_INTEGER]
        return int(min(named, default=_WINDOW_IF_UNNAMED))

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
