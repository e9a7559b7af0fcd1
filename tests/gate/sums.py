"""One generation task, as a local task for lm-eval and as a suite."""

import json
from itertools import islice, product

import yaml

METRIC = "exact_match,number"


def write_task(folder, rows):
    """Returns the suite's file, which holds the task's data too."""
    sums = [
        {"message": f"{a} + {b} =", "expected": str(a + b), "match": "number", "max_tokens": 16}
        for a, b in islice(product(range(1, 21), repeat=2), rows)
    ]
    (suite := folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sums))
    last_number = [{"function": "regex", "regex_pattern": r"\d+", "group_select": -1}, {"function": "take_first"}]
    task = {
        "task": "sums",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(suite)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "message",
        "doc_to_target": "expected",
        "generation_kwargs": {"until": [], "max_gen_toks": 16, "temperature": 0, "do_sample": False},
        "filter_list": [{"name": "number", "filter": last_number}],
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "sums.yaml").write_text(yaml.safe_dump(task))
    return suite
