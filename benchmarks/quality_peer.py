"""`modelyard quality` against lm-eval: one generation task, one server, 8 requests at a time, whole processes.

python -m benchmarks.quality_peer PATH_TO_LM_EVAL [--rounds 3]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.gate.sums import METRIC, write_task
from tests.support.stack import COMMAND, running_stack

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS = 100


def timed(command: list, env: dict[str, str]) -> tuple[float, str]:
    started = time.monotonic()
    done = subprocess.run([*map(str, command)], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.monotonic() - started, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lm_eval")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, running_stack(Path(name, "home"), engine_threads="") as stack:
        folder, id, ratios = Path(name), stack.deploy(MODEL).id, []
        suite, env = write_task(folder, ROWS), {"OPENAI_API_KEY": stack.key, "HF_HOME": name, "HF_HUB_OFFLINE": "1"}
        server = {"model": id, "base_url": f"{stack.url}/v1/chat/completions", "num_concurrent": 8}
        ours = [*COMMAND, "quality", f"{stack.url}/v1", "--model", id, "--key-env", "OPENAI_API_KEY", "--suite", suite]
        theirs = [options.lm_eval, "--model", "local-chat-completions", "--model_args", json.dumps(server)]
        theirs += ["--tasks", "sums", "--include_path", folder, "--apply_chat_template", "--output_path"]
        for number in range(options.rounds):
            their_seconds, _ = timed([*theirs, folder / f"round-{number}"], env)
            [results] = (folder / f"round-{number}").rglob("results_*.json")
            their_score = json.loads(results.read_text())["results"]["sums"][METRIC]
            our_seconds, verdict = timed([*ours, "--json"], env)
            ratios.append(our_seconds / their_seconds)
            print(f"ours {json.loads(verdict)['score']:.3f} in {our_seconds:.1f} s", end="; ")
            print(f"lm-eval {their_score:.3f} in {their_seconds:.1f} s", flush=True)
        print(f"our time over lm-eval's: {median(ratios):.2f} (target at most 1)")


if __name__ == "__main__":
    main()
