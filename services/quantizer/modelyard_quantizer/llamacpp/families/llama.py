"""Llama, Mistral, Qwen2 and Qwen3. Their attention does not slide in llama.cpp, so a window ends their context."""

from modelyard_quantizer.llamacpp.family import Family


class Llama(Family):
    architecture = "llama"
    rope_scalings = (*Family.rope_scalings, "llama3")
    has_biases = rotates_pairs = True


class Mistral(Llama):
    @property
    def context_tokens(self) -> int:
        return min(super().context_tokens, self.decoder.sliding_window or super().context_tokens)


class Qwen3(Family):
    architecture = "qwen3"

    @property
    def context_tokens(self) -> int:
        window = self.decoder.use_sliding_window and self.decoder.sliding_window
        return min(super().context_tokens, window or super().context_tokens)


class Qwen2(Qwen3):
    architecture = "qwen2"
    has_biases = True

    def obstacle(self) -> str | None:
        return self.head_size_obstacle() or super().obstacle()
