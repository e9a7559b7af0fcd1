"""What the docs print is what the product does."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml
from pydantic import BaseModel

from modelyard import Client
from modelyard._bus.topology import BUCKETS, STREAMS
from modelyard._domain.submission import parse_submission
from modelyard_cli.main import make_app
from tests.predictor.taught import taught
from tests.support.models import tiny_model

ROOT = Path(__file__).parents[2]


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def every_field(value):
    """Also those that `model_dump` leaves out while they are unset."""
    if not isinstance(value, BaseModel):
        return value
    return {field.alias or name: every_field(getattr(value, name)) for name, field in type(value).model_fields.items()}


def test_the_submission_reference_lists_every_default():
    listed = yaml.safe_load(first_block("submissions.md", "yaml"))
    assert listed == every_field(parse_submission({"model_repo": listed["model_repo"]}))


def test_the_nats_example_runs(stack, tiny_llama):
    example = first_block("events.md", "python").replace("~/.modelyard", str(stack.home))
    example = example.replace("HuggingFaceTB/SmolLM2-135M-Instruct", str(tiny_llama))
    result = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True, timeout=240, check=True)
    stack.client.teardown("smol_v1")
    assert result.stdout.splitlines()[-1] == "modelyard.status.changed.smol_v1 deployed"


def good_at_homework(folder):
    rows = map(json.loads, (ROOT / "examples/homework.jsonl").read_text().splitlines())
    prompt = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
    taught(tiny_model(folder), [(prompt.format(row["message"]), f"{row['expected']}<|im_end|>") for row in rows])
    return folder


@pytest.mark.slow
def test_the_tutorial_runs_as_printed(stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("quick.yaml").write_text("profile: false")
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    script = re.sub(r"HuggingFaceTB/\S+", str(good_at_homework(tmp_path / "pupil")), script)
    script = re.sub(r"(.*?) +# exits with (\d)", r"status=0; \1 || status=$?; test $status = \2", script)
    script = script.replace("http://127.0.0.1:8080", stack.url).replace(" submit ", " submit -f quick.yaml ")
    # It runs here, where transformers is imported already. Answers learnt by heart take more noise to spoil.
    [noise] = re.findall(r"python examples/add_noise.py .*", script)
    monkeypatch.setattr(sys, "argv", [*noise.split()[1:], "2"])
    runpy.run_path(sys.argv[0], run_name="__main__")
    env = stack.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    result = subprocess.run(["sh", "-exc", script.replace(noise, "")], env=env, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    assert re.findall(r"^(tutor_v\d): Paris$", result.stdout, re.MULTILINE) == ["tutor_v1", "tutor_v3", "tutor_v1"]
    stopped = stack.client.get("tutor_v2")
    assert (stopped.status, stopped.failure.code) == ("torndown", "quality_failed")
    assert "tutor_v1 on homework@" in stopped.failure.message


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("cli.md", [*commands(typer.main.get_command(make_app()))]),
        ("api.md", [name for name in dir(Client) if name[0] != "_" and name != "close"]),
        ("architecture.md", [each.name for each in (*STREAMS, *BUCKETS)]),
    ],
)
def test_the_reference_names_everything(page, names):
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs" / page).read_text()] == []


def test_every_link_between_pages_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
