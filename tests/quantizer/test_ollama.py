"""The chat template in Go's syntax. With MODELYARD_TEST_OLLAMA naming the program, the real Ollama renders it."""

import os
import subprocess

import httpx
import pytest
from transformers import AutoTokenizer

from modelyard._domain.formatter import PLAIN_TEMPLATE
from modelyard._domain.ollama import TEMPLATE_KEY, modelfile
from modelyard._domain.submission import parse_submission
from modelyard._store.manifest import Manifest
from modelyard_quantizer.artifact.ollama import ollama_template
from tests.support.daemons import answers, daemon, free_ports

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
FRAMES = {
    "plain": PLAIN_TEMPLATE,
    "default system, and reasoning": (
        '{% if messages[0].role != \'system\' %}<|im_start|>system\nBe """kind""" {{ \'{{é}}\' }}\\\n{% endif %}'
        + TURNS
        + "<|im_start|>assistant\n<think>"
    ),
    "no system, and the user first": (
        "{% if messages[0].role != 'user' %}{{ raise_exception('no') }}{% endif %}"
        "{% for m in messages %}{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else m.content + '</s>' }}"
        "{% endfor %}"
    ),
}
MORE_THAN_FRAMES = [
    "{% for m in messages %}{{ loop.index }}. {{ m.content }}\n{% endfor %}",
    "{% for m in messages | reverse %}{{ m.content }}\n{% endfor %}",
    "{{ messages[-1].content }}",
    "{{ raise_exception('no') }}",
]


@pytest.mark.parametrize("template", [*FRAMES.values(), *MORE_THAN_FRAMES])
def test_only_a_template_that_frames_each_message_is_translated(tmp_path, template):
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": "<s>"}')
    (tmp_path / "chat_template.jinja").write_text("{{ bos_token }}" + template)
    translated = ollama_template(tmp_path, "<s>")
    assert (translated is None) == (template in MORE_THAN_FRAMES)
    assert not any(text in (translated or "") for text in ("<s>", '"""', "MARKER"))


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    if not (program := os.environ.get("MODELYARD_TEST_OLLAMA")):
        pytest.skip("MODELYARD_TEST_OLLAMA names no program")
    home, url = tmp_path_factory.mktemp("ollama"), f"http://127.0.0.1:{free_ports(1)[0]}"
    env = {"HOME": str(home), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "PATH": os.environ["PATH"]}

    def create(folder):
        subprocess.run([program, "create", "pulled"], cwd=folder, env=env, check=True, capture_output=True)

    with (
        daemon([program, "serve"], home / "log", lambda: answers(url), env) as server,
        httpx.Client(base_url=url, trust_env=False, timeout=120) as http,
    ):
        yield create, lambda route, **body: http.post(route, json={"model": "pulled", **body}).raise_for_status().json()
        server.terminate()  # Killed, it would leave its runners.
        server.wait()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "scheme", "level"), [*zip(FRAMES, ["w8", "w4", "none"], ["Q8_0", "Q4_0", "BF16"], strict=True)]
)
def test_ollama_gives_the_model_the_prompts_that_transformers_does(ollama, quantize, llama, frame, scheme, level):
    (llama / "chat_template.jinja").write_text(FRAMES[frame])
    folder, (create, ask) = quantize(llama, gguf=True, scheme=scheme).folder, ollama
    template = Manifest.model_validate_json((folder / "manifest.json").read_bytes()).details[TEMPLATE_KEY]
    params = {"temperature": 0, "top_k": 0, "max_output_tokens": 2, "stopping_words": ["\nUser: "]}
    text, caveats = modelfile(template, parse_submission({"model_repo": "a/b", "generation_params": params}))
    (folder / "Modelfile").write_text(text)
    create(folder)

    shown, tokenizer = ask("/api/show"), AutoTokenizer.from_pretrained(folder)
    assert (shown["details"]["quantization_level"], caveats) == (level, [])
    assert '"\\nUser: "' in shown["parameters"]
    shapes = ["user", "user assistant user", "system user assistant user", "assistant user", "system assistant user"]
    for shape in shapes[: 2 if frame.startswith("no system") else None]:
        messages = [{"role": role, "content": f"the {place}"} for place, role in enumerate(shape.split())]
        rendered = ask("/api/chat", messages=messages, stream=False, _debug_render_only=True)["_debug_info"]
        expected = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        assert rendered["rendered_template"] == expected
    assert ask("/api/chat", messages=messages, stream=False)["eval_count"] == 2
