"""The Modelfile with which Ollama serves an artifact's GGUF as Modelyard does."""

from modelyard._domain.artifact_files import GGUF_FILE
from modelyard._domain.submission import Submission

MODELFILE = "Modelfile"
# Where a manifest's details hold the chat template in Go's syntax.
TEMPLATE_KEY = "ollama_template"

_PARAMETERS = {
    **{name: name for name in ("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty")},
    "repetition_penalty": "repeat_penalty",
    "max_output_tokens": "num_predict",
}


def modelfile(template: str | None, submission: Submission) -> tuple[str, list[str]]:
    """Its text, and each way in which Ollama will differ."""
    params, lines, caveats = submission.generation_params, [f"FROM ./{GGUF_FILE}"], []
    if template:
        lines.append(f'TEMPLATE """{template}"""')
    else:
        caveats.append("the chat template is left to Ollama, which may not know it; check `ollama show --template`")
    values = {name: getattr(params, field) for field, name in _PARAMETERS.items()}
    lines += [f"PARAMETER {name} {value}" for name, value in values.items() if value is not None]
    # A Modelfile has no escapes, so a quote would end the value and let the rest be read as commands.
    words = [word for word in params.stopping_words if '"' not in word and word.replace("\n", "").isprintable()]
    lines += [f'PARAMETER stop """{word}"""' for word in words]
    left_out = {
        "stopping words with quotes or control characters": words != params.stopping_words,
        "the submission's formatter": submission.formatter is not None,
        "chat_template_kwargs": bool(params.chat_template_kwargs),
        "best_of": params.best_of > 1,
    }
    caveats += [f"a Modelfile cannot hold {what}" for what, applies in left_out.items() if applies]
    return "".join(f"{line}\n" for line in (*(f"# Note: {caveat}" for caveat in caveats), *lines)), caveats
