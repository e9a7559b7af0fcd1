"""Arguments and options that several of the client's commands take."""

import math
from typing import Annotated

import typer


def _is_a_number(seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise typer.BadParameter("must be a number of seconds")
    return seconds


Id = Annotated[str, typer.Argument(metavar="ID", help="A submission's id.")]
OptionalId = Annotated[str | None, typer.Argument(metavar="[ID]", help="A submission's id; without one, all.")]
Timeout = Annotated[
    float | None, typer.Option(min=0, callback=_is_a_number, help="Seconds to wait before giving up with status 4.")
]
Baseline = Annotated[str | None, typer.Option(metavar="REF", help="The model to compare with, such as an alias.")]
MaxRegression = Annotated[float | None, typer.Option(help="Gate: how far it may score under the baseline, 0 to 1.")]
MinQuality = Annotated[float | None, typer.Option(help="Gate: the lowest quality score allowed, 0 to 1.")]
Judge = Annotated[str | None, typer.Option(metavar="REF", help="The model that scores rows with `match: judge`.")]
JudgeModel = Annotated[str | None, typer.Option(help="The model at the judge's URL.")]
JudgeKeyEnv = Annotated[str | None, typer.Option(metavar="NAME", help="The variable that holds the key for that URL.")]
SuiteOrFile = Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="A stored suite, or a file.")]
