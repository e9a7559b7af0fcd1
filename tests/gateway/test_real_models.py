"""The whole stack, with tiny random models behind it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from modelyard_cli.comparison import compare
from tests.gateway.callers import calling
from tests.gateway.moving import move_under_load
from tests.pipeline.test_docs import good_at_homework
from tests.predictor.harness import WITHOUT_TIES
from tests.support.stack import ANY_QUALITY
from tests.support.waiting import until

# The official client calls /v1/completions deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

ROOT = Path(__file__).parents[2]
HELLO = [{"role": "user", "content": "Hello there"}]


@pytest.fixture(scope="module")
def models(stack, tiny_llama):
    submission = {"model_repo": str(tiny_llama), "model_name": "served", "project": "support", "profile": False}
    stack.client.set_project("support", {"gates": ANY_QUALITY})
    ids = [stack.client.submit(submission).id for _ in range(2)]
    assert [stack.client.wait(id, until="verdicts", timeout=240).status for id in ids] == ["deployed"] * 2
    yield ids
    for record in list(stack.client.list(project="support")):
        stack.client.wait(stack.client.teardown(record.id, force=True).id)


@pytest.fixture(scope="module")
def api(stack):
    with openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.key, max_retries=0) as client:
        yield client


def test_the_official_openai_client_works_unchanged(api, models):
    id = models[0]
    assert id in [model.id for model in api.models.list()]
    assert api.models.retrieve(id).max_model_len == 2048
    reply = api.chat.completions.create(model=id, messages=WITHOUT_TIES, max_tokens=8, temperature=0)
    assert (reply.model, reply.usage.completion_tokens) == (id, 8)
    chunks = api.chat.completions.create(model=id, messages=WITHOUT_TIES, max_tokens=8, temperature=0, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == reply.choices[0].message.content
    assert len(api.completions.create(model=id, prompt="Once", max_tokens=4, n=3).choices) == 3


def test_the_official_client_gets_errors_that_it_knows(api, models):
    for error, cause, client, request in [
        (openai.NotFoundError, "no model", api, {"model": "nobody"}),
        (openai.BadRequestError, "temperature", api, {"temperature": 9}),
        (openai.BadRequestError, "too long", api, {"prompt": "the " * 5000}),
        (openai.AuthenticationError, "not valid", api.with_options(api_key="wrong"), {}),
    ]:
        with pytest.raises(error, match=cause):
            client.completions.create(**{"model": models[0], "prompt": "Once", "max_tokens": 1, **request})


def test_persona_chat_gives_the_models_input_and_output(stack, models):
    body = {
        "bot_name": "Ada",
        "user_name": "Bo",
        "chat_history": [{"sender": "Bo", "message": "{hi}"}],
        "max_tokens": 4,
    }
    reply = stack.client.persona_chat(models[0], **body, temperature=0)
    assert "{hi}" in reply["model_input"]
    events = stack.client.stream_persona_chat(models[0], **body, temperature=0)
    assert "".join(each["model_output"] for event in events for each in event["choices"]) == reply["model_output"] != ""


def test_the_chat_command_drops_old_turns_that_no_longer_fit_and_says_so(stack, models):
    result = stack.cli("chat", models[0], "--max-tokens", 4, "--json", input=("the " * 1200 + "\n") * 2)
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 2), result.stderr
    assert "oldest turn" in result.stderr


def test_compare_shows_the_arenas_ratings(stack, models):
    stack.client.request("POST", "/votes", json=[{"a": models[0], "b": models[1], "winner": "b"}] * 3)

    def rows():
        return {row["name"]: row for row in compare(stack.client, *models)["rows"]}

    until(lambda: rows().get("arena.battles", {}).get("a") == 3)
    assert rows()["arena.rating"]["change"] > 0


@pytest.mark.slow
def test_no_request_fails_across_20_moves_under_streaming_load(stack, models):
    answered, failures = move_under_load(stack, models, deactivate_after=(9, 18))
    assert (set(answered), failures) == (set(models), [])


def run_recipe(stack, folder, model, build):
    """As the docs print it but for the pace, with a URL and a key and no home."""
    [recipe] = re.findall(r"```sh\n(set -eu\n.*?)```", (ROOT / "docs" / "production.md").read_text(), re.DOTALL)
    recipe = recipe.replace("--step-seconds 300 --min-requests 50", "--step-seconds 0 --min-requests 3")
    recipe = recipe.replace(" --wait ", " --max-latency-ratio 100 --wait ")
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MODELYARD_HOME": str(folder / "no-home"),
        "MODELYARD_GATEWAY_URL": stack.url,
        "MODELYARD_API_KEY": stack.key,
        "MODEL": str(model),
        "BUILD_ID": build,
    }
    return subprocess.run(["sh", "-c", recipe], env=env, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_the_ci_recipe_stops_a_worse_model_and_rolls_out_a_sound_one(stack, models, tiny_llama, tmp_path):
    client, sound = stack.client, good_at_homework(tmp_path / "pupil")
    client.add_suite("support", ROOT / "examples/homework.jsonl")
    client.set_project("support", {})
    first = client.set_alias("support-bot", stack.deploy(sound, project="support").id).target

    with calling(stack.url, stack.key, "support-bot", callers=1) as exchanges:
        rejected = run_recipe(stack, tmp_path, tiny_llama, "build-1")
        assert (rejected.returncode, client.alias("support-bot").rollout) == (3, None), rejected.stderr
        promoted = run_recipe(stack, tmp_path, sound, "build-2")
        assert promoted.returncode == 0, promoted.stderr

    alias = client.alias("support-bot")
    assert (client.get(alias.target).submission.request_id, alias.rollout.step) == ("build-2", 3)
    assert {(each.model, each.error) for each in exchanges} == {(first, None), (alias.target, None)}
    assert "quality" in (tmp_path / "comparison.md").read_text()
    [counted] = [item for item in client.usage(by="alias") if item.name == "support-bot"]
    assert counted.completion_tokens == sum(each.usage.completion_tokens for each in exchanges)
    assert run_recipe(stack, tmp_path, sound, "build-2").returncode == 0
    client.remove_suite("support")
