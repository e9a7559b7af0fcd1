"""What the docs print is what the product does."""

import re
import subprocess
import sys
from pathlib import Path

import yaml
from pydantic import BaseModel

from modelyard._domain.submission import parse_submission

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


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
