"""Stock clients, unchanged, against an alias on a real stack. It prints a table, and exits with 1 if a row fails.

make clients
python -m benchmarks.clients ENVIRONMENT [--only TEXT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.stack import ANY_QUALITY, running_stack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# llama.cpp gives no log probabilities for a prompt, which multiple choice needs.
CLASSES = {"default": {}, "scoring": {"engine": "transformers"}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="A virtualenv with benchmarks/clients-requirements.txt")
    parser.add_argument("--only", default="", help="Run the rows whose client or task has this text")
    options = parser.parse_args()
    programs = options.environment.absolute() / "bin"
    with tempfile.TemporaryDirectory() as home, running_stack(Path(home), serving_classes=CLASSES) as stack:
        for alias, serving_class in (("app", "default"), ("scoring", "scoring")):
            fields = {"model_repo": MODEL, "profile": False, "gates": ANY_QUALITY, "serving": {"class": serving_class}}
            record = stack.client.wait(stack.client.submit(fields).id, until="verdicts")
            stack.client.set_alias(alias, record.id)
        variables = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"{stack.url}/v1",
            "OPENAI_API_KEY": stack.key,
            "TOKENIZER": MODEL,
            # The clients are to reach the stack, and nothing else.
            "HF_HUB_OFFLINE": "1",
            "HF_DATASETS_CACHE": f"{home}/datasets",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        command = [programs / "python", "-P", Path(__file__).absolute().with_name("client_tasks.py"), options.only]
        sys.exit(subprocess.run(command, env=os.environ | variables, cwd=home).returncode)


if __name__ == "__main__":
    main()
