"""OpenAI's penalties count only the reply, and llama.cpp's count the prompt too. A logit bias takes that part back."""

from collections import Counter
from collections.abc import Iterable, Sequence

from modelyard_predictor.engines.interface import Sampling


class PromptOffset:
    """For one request, whose prompt is the caller's followed by the reply so far."""

    def __init__(self, sampling: Sampling, prompt: Sequence[int], reply: Sequence[int]) -> None:
        self._sampling = sampling
        self._counts = Counter(prompt if sampling.presence_penalty or sampling.frequency_penalty else ())
        self._only_in_prompt = self._counts.keys() - reply if sampling.presence_penalty else set()

    def bias(self) -> dict[int, float]:
        sampling, bias = self._sampling, {}
        for token, count in self._counts.items():
            offset = sampling.frequency_penalty * count + sampling.presence_penalty * (token in self._only_in_prompt)
            # The repetition penalty comes after the bias. It divides a positive logit, and multiplies a negative one.
            bias[token] = offset * sampling.repetition_penalty ** (1 if offset > 0 else -1)
        return bias

    def is_outdated_by(self, tokens: Iterable[int]) -> bool:
        """A prompt's token owes the presence penalty from its first use in the reply."""
        return not self._only_in_prompt.isdisjoint(tokens)
