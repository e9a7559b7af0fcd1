"""SmolLM3: a Llama whose every fourth layer has no rotary embedding."""

from modelyard_quantizer.llamacpp.family import Family


class SmolLM3(Family):
    architecture = "smollm3"
    rotates_pairs = True

    def obstacle(self) -> str | None:
        layers = self.decoder.num_hidden_layers
        if list(map(bool, self.config["no_rope_layers"][:layers])) != [n % 4 != 3 for n in range(layers)]:
            return "its layers without a rotary embedding are not every fourth"
        slides = "sliding_attention" in self.config["layer_types"]
        return self.window_obstacle(self.decoder.sliding_window if slides else None) or super().obstacle()
