"""The memory that the deployer reserves for a model server, against what the server uses when idle and at its fullest.

python -m benchmarks.memory [MODEL] [--engine transformers] [--prompts 16]
"""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.stack import running_stack

WORDS = ("red", "house", "walks", "over", "the", "quiet", "river", "and", "sings", "today")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--engine")
    parser.add_argument("--prompts", type=int, default=16, help="all different, and sent eight at a time")
    parser.add_argument("--words", type=int, default=900, help="in each prompt")
    options = parser.parse_args()
    classes = {"default": {"engine": options.engine} if options.engine else {}}
    with tempfile.TemporaryDirectory() as home, running_stack(Path(home), serving_classes=classes) as stack:
        model, client = stack.deploy(options.model).id, stack.client
        idle = peak = client.capacity().memory.used
        prompts = [" ".join(random.Random(seed).choices(WORDS, k=options.words)) for seed in range(options.prompts)]
        with ThreadPoolExecutor(8) as threads:
            replies = [threads.submit(client.chat, model, prompt, max_tokens=8) for prompt in prompts]
            while not all(reply.done() for reply in replies):
                peak = max(peak, client.capacity().memory.used)
                time.sleep(0.5)
        for reply in replies:
            reply.result()
        figures = {"reserved": client.capacity().memory.reserved, "idle": idle, "peak": peak}
    print(options.model, ", ".join(f"{name} {count / 2**20:.0f} MiB" for name, count in figures.items()))


if __name__ == "__main__":
    main()
