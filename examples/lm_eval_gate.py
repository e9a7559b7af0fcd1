"""A gate that runs a standard benchmark with lm-eval (`pip install 'lm-eval[api]'`), which must be on PATH.

Run `python lm_eval_gate.py TASK METRIC MINIMUM [LM_EVAL_OPTION...]`, and submit with `--require lm-eval`:

    python lm_eval_gate.py gsm8k exact_match,flexible-extract 0.4 --limit 200
    python lm_eval_gate.py sums exact_match,number 0.5 --include_path ./my-tasks
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from modelyard import Gate, Verdict

TASK, METRIC, MINIMUM, *OPTIONS = sys.argv[1:]

gate = Gate("lm-eval")


@gate.check
async def check(model) -> Verdict:
    server = {"model": model.id, "base_url": f"{model.base_url}/chat/completions", "num_concurrent": 8}
    with tempfile.TemporaryDirectory() as folder:
        process = await asyncio.create_subprocess_exec(
            *("lm_eval", "--model", "local-chat-completions", "--model_args", json.dumps(server)),
            *("--tasks", TASK, "--apply_chat_template", "--output_path", folder, *OPTIONS),
            env=os.environ | {"OPENAI_API_KEY": model.api_key},
        )
        try:
            if await process.wait():
                raise RuntimeError("lm_eval failed")  # No verdict: the gate tries again.
        finally:
            if process.returncode is None:  # The check was cancelled.
                process.kill()
        [results] = Path(folder).rglob("results_*.json")
        score = json.loads(results.read_text())["results"][TASK][METRIC]
    if score >= float(MINIMUM):
        return Verdict(outcome="passed", task=TASK, score=score)
    return Verdict(outcome="failed", reason=f"it scores {score:.3f} on {TASK}, under {MINIMUM}", task=TASK, score=score)


gate.run()
