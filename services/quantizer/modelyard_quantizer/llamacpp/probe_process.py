"""The probe's process: it tries llama.cpp's ways of splitting text, and prints the one that agrees."""

import json
import os
import secrets
import sys
import urllib.request
from pathlib import Path

import gguf
import numpy as np
from tokenizers import Tokenizer

from modelyard_quantizer.llamacpp import Unservable
from modelyard_quantizer.llamacpp.vocabulary import GgufVocabulary
from modelyard_quantizer.texts import read_text

_WIDTH = 32
_AWKWARD_TEXTS = (
    "Hello, world! It's 2024; I'LL pay $1,234,567.89 (or 3.14159e-10) for 007 of'em.",
    "def f(x):\n\tif x  >=  10:\n        return x**2   # HTTPServer camelCase snake_case\r\n\n\n  1  22   333 ",
    "Größe naïve façade ñandú Привет мир 你好世界 こんにちは 한국어 مرحبا 🙂👍🏽 ½ — “quoted” …",
    "https://example.org/a/b?c=d&e=f\n/usr/bin/env ...!!!\n\n- item\n---\n<b>bold</b>",
)
# llama.cpp's patterns for GPT-4o's and Mistral's tokenizers leave combining marks out.
_WITH_MARKS = "Say नमस्ते हिन्दी"
# Stopping one just after its start may hang, so they all last until the process ends, without its exit hooks.
_servers: list[object] = []


def _agreement(folder: Path, scratch: Path) -> dict[str, object]:
    vocabulary = GgufVocabulary(folder)
    original = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = [*_texts(original, vocabulary), _WITH_MARKS]
    expected = {text: original.encode(text, add_special_tokens=False).ids for text in texts}
    differences = []
    for name in vocabulary.pre_tokenizers():
        _write_stub(scratch / f"{name}.gguf", vocabulary, name)
        if (different := _first_difference(scratch / f"{name}.gguf", expected)) in (None, _WITH_MARKS):
            return {"pre_tokenizer": name, "is_exact": different is None}
        differences.append(different)
    raise Unservable(f"llama.cpp's token ids differ from the original's for {str(differences[0])[:60]!r}")


def _texts(tokenizer: Tokenizer, vocabulary: GgufVocabulary) -> list[str]:
    added = [each for each in tokenizer.get_added_tokens_decoder().values() if not vocabulary.is_spaces(each.content)]
    # SentencePiece tokenizers differ among themselves on the space after a special token, so that is left out.
    joint = "user\nHi there. " if vocabulary.pre_tokenizers() != ["default"] else ""
    # So is a space that the token swallows, as Phi-4's do. Prompts reach llama.cpp as the tokenizer's own ids.
    between = "".join((joint.rstrip() if token.lstrip else joint) + token.content for token in added)
    return [*_AWKWARD_TEXTS, read_text("fidelity"), between]


def _write_stub(path: Path, vocabulary: GgufVocabulary, pre_tokenizer: str) -> None:
    """The smallest model that llama.cpp loads with this vocabulary."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    vocabulary.add_to(writer, vocabulary.size, pre_tokenizer, adds_start_token=False)
    writer.add_tensor("token_embd.weight", np.zeros((vocabulary.size, _WIDTH), np.float16))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.zeros(_WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((_WIDTH, _WIDTH), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _first_difference(stub: Path, expected: dict[str, list[int]]) -> str | None:
    import xllamacpp

    key = secrets.token_hex()
    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.port, params.api_keys = str(stub), ["127.0.0.1"], 0, [key]
    params.n_ctx, params.n_parallel, params.n_batch, params.n_ubatch, params.n_gpu_layers = 256, 1, 32, 32, 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = params.n_threads_http = 1
    params.warmup = params.fit_params = False
    _servers.append(server := xllamacpp.Server(params))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for text, ids in expected.items():
        body = json.dumps({"content": text, "add_special": False, "parse_special": True}).encode()
        request = urllib.request.Request(f"{server.listening_address}/tokenize", body, {"X-Api-Key": key})
        with opener.open(request) as response:
            if json.load(response)["tokens"] != ids:
                return text
    return None


if __name__ == "__main__":
    try:
        print(json.dumps(_agreement(Path(sys.argv[1]), Path(sys.argv[2]))), flush=True)
    except Unservable as reason:
        print(json.dumps({"unservable": str(reason)}), flush=True)
    except (OSError, ImportError) as fault:
        print(fault, file=sys.stderr, flush=True)
        os._exit(os.EX_OSERR)
    os._exit(0)
