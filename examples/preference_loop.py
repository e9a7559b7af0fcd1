"""From users' votes to a better model: two models battle, DPO learns what the users prefer, and the result battles too.

pip install -r examples/trl-requirements.txt
python examples/preference_loop.py BASE RIVAL    # two hub repos or folders, with `modelyard up` running

The users are scripted, and prefer the reply in which the pattern `--likes` occurs more often.
"""

import argparse
import json
import os
import random
import re
from collections import Counter
from pathlib import Path

from datasets import load_dataset
from peft import LoraConfig
from trl import DPOConfig, DPOTrainer

from modelyard import Client

TOPICS = ["your day", "the garden", "a dog", "the sea", "a good book", "breakfast", "a journey", "the weather"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("base")
parser.add_argument("rival")
parser.add_argument("--project", default="loop", help="Its policy is replaced.")
parser.add_argument("--likes", default="!")
parser.add_argument("--battles", type=int, default=200)
parser.add_argument("--learning-rate", type=float, default=1e-4)
parser.add_argument("--folder", type=Path, default=Path("build/loop"))
options = parser.parse_args()
admin = Client()


def deploy(source: str, **fields: str) -> str:
    submission = {"model_repo": source, "project": options.project, "profile": False, **fields}
    record = admin.wait(admin.submit(submission, upload="auto").id)
    if record.status != "deployed":
        raise SystemExit(f"{record.id} is {record.status}: {record.reason}")
    return record.id


def let_users_vote(app: Client, models: list[str], battles: int) -> Counter[str]:
    """Each model's wins. This is all that a chat app has to do."""
    wins: Counter[str] = Counter()
    for number in range(battles):
        messages = [{"role": "user", "content": f"Tell me about {random.choice(TOPICS)}."}]
        battle = app.battle(models=models, messages=messages, max_tokens=24, user=f"user-{number // 4}")
        a, b = (len(re.findall(options.likes, battle[side])) for side in "ab")
        vote = app.vote(battle["id"], "a" if a > b else "b" if b > a else "tie")
        wins[vote.get(vote["winner"], "tie")] += 1
    return wins


def train(base: str, pairs: Path, adapter: Path) -> None:
    settings = DPOConfig(str(adapter), learning_rate=options.learning_rate, bf16=False, save_strategy="no")
    dataset = load_dataset("json", data_files=str(pairs), split="train")
    trainer = DPOTrainer(
        base, args=settings, train_dataset=dataset, peft_config=LoraConfig(target_modules="all-linear")
    )
    trainer.train()
    trainer.save_model()


sources = [os.path.abspath(each) if os.path.isdir(each) else each for each in (options.base, options.rival)]
pairs, adapter = options.folder / "pairs.jsonl", options.folder.absolute() / "adapter"
options.folder.mkdir(parents=True, exist_ok=True)

# The floor of 0 lets tiny models in too.
admin.set_project(options.project, {"keep_conversations_days": 7, "gates": {"min_quality": 0}})
base, rival = map(deploy, sources)
key = admin.request("POST", "/keys", json={"name": "example-app", "role": "app", "projects": [options.project]})
with Client(key=key["key"]) as app:
    print("before:", json.dumps(let_users_vote(app, [base, rival], options.battles)))
    pairs.write_text("".join(f"{json.dumps(row)}\n" for row in admin.export_votes(options.project, "dpo")))
    train(sources[0], pairs, adapter)
    tuned = deploy(str(adapter), base_model=sources[0], model_name=f"{options.project}-tuned")
    print("after:", json.dumps(let_users_vote(app, [base, tuned], options.battles // 2)))
admin.request("DELETE", f"/keys/{key['id']}")
print(f"See `modelyard leaderboard --project {options.project}`.")
