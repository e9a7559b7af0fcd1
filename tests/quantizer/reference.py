"""What transformers and llama.cpp make of a folder: the two judges of the quantizer's work."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from modelyard._domain.record import Artifact
from modelyard_quantizer.summary import Fidelity
from tests.support.models import tiny_model

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "vocab_size": 545,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


@dataclass(frozen=True)
class Built:
    folder: Path
    artifact: Artifact
    fidelity: Fidelity | None

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    @property
    def weights(self):
        return (self.folder / "model.safetensors").read_bytes()

    @property
    def notes(self):
        return "\n".join(self.artifact.notes)


def other_model(folder, model_type, **config):
    """One of any architecture, as transformers saves it."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tiny_model(folder)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SIZES | config)).save_pretrained(folder)
    return folder


def load(folder):
    """In plain transformers, with every tensor accounted for."""
    import torch
    from transformers import AutoModelForCausalLM

    model, info = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(info.values()), info
    return model


def log_probabilities(model, tokens=None):
    import torch

    tokens = torch.arange(3, 500, 7)[None] if tokens is None else torch.as_tensor(tokens)
    with torch.no_grad():
        return (load(model) if isinstance(model, Path) else model)(tokens).logits.log_softmax(-1)


def mean_kl(original, other, tokens=None):
    expected = log_probabilities(original, tokens)
    return float((expected.exp() * (expected - log_probabilities(other, tokens))).sum(-1).mean())


def ask_llamacpp(folder, *requests):
    """Each request is a route and a body. llama.cpp runs in a process of its own, since it may abort."""
    command = [sys.executable, "-m", __name__, str(folder / "model.gguf")]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, input=json.dumps(requests), capture_output=True, text=True, cwd=root, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


def _answer(gguf, requests):
    import urllib.request

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.port, params.n_ctx = gguf, ["127.0.0.1"], 0, 1024
    params.n_parallel = params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    params.warmup = params.fit_params = False
    server = xllamacpp.Server(params)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return [json.load(opener.open(server.listening_address + to, json.dumps(body).encode())) for to, body in requests]


if __name__ == "__main__":
    print(json.dumps(_answer(sys.argv[1], json.load(sys.stdin))))
