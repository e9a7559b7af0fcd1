from pathlib import Path
from typing import Annotated, Any

import typer

import modelyard
from modelyard._domain.submission import MAX_SUBMISSION_BYTES
from modelyard._domain.text import read_limited, reading
from modelyard_cli.output import JsonFlag, print_json

app = typer.Typer()
project = typer.Typer(help="What every submission to a project is held to.", no_args_is_help=True)
app.add_typer(project, name="project")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The project.")]


@project.command("set")
def set_policy(
    name: Name,
    file: Annotated[Path, typer.Option("--file", "-f", help="YAML or JSON with quality and gates; - is stdin.")],
    as_json: JsonFlag = False,
) -> None:
    """Replace a project's policy, for the submissions to come. An empty one, {}, removes it."""
    from modelyard_cli.documents import read_document

    with reading(file) as source:
        policy = read_document(read_limited(source, MAX_SUBMISSION_BYTES), {"name", "quality", "require"})
    with modelyard.Client() as client:
        _show(client.set_project(name, policy), as_json)


@project.command()
def show(name: Name, as_json: JsonFlag = False) -> None:
    """Print a project's policy, in the form that `project set` reads."""
    with modelyard.Client() as client:
        _show(client.project(name), as_json)


def _show(policy: dict[str, Any], as_json: bool) -> None:
    import yaml

    if as_json:
        print_json(policy)
    else:
        print(yaml.safe_dump(policy, sort_keys=False), end="")
