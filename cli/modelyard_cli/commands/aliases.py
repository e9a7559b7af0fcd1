import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

import modelyard
from modelyard import Alias, Conflict, ModelyardError, NotFound, Rollout
from modelyard._domain.comparison import UNSCORED_MODEL, WORSE_MODEL
from modelyard._domain.rollout import RolloutPlan
from modelyard_cli.evidence import SHOWN, show_comparison
from modelyard_cli.options import Id, Timeout
from modelyard_cli.output import Exit, JsonFlag, err, out, print_json, printable
from modelyard_cli.report import table

app = typer.Typer()
alias = typer.Typer(help="Stable names for deployed models.", no_args_is_help=True)
app.add_typer(alias, name="alias")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The alias.")]
Expected = Annotated[str | None, typer.Option(metavar="ID", help="Act only if it points at this id now.")]
Force = Annotated[bool, typer.Option("--force", help="Take even a worse model, without waiting for a score.")]

_PLAN = RolloutPlan()
_DEFAULT_STEPS = ",".join(f"{step:g}" for step in _PLAN.steps)


def _planned(field: str) -> Any:
    return typer.Option(help=f"{RolloutPlan.model_fields[field].description}.")


@alias.command("set")
def set_alias(name: Name, id: Id, expected: Expected = None, force: Force = False, as_json: JsonFlag = False) -> None:
    """Point an alias at a deployed model, creating it if need be. It exits 3 if the model is worse than the present."""
    with modelyard.Client() as client, _quality_rule(client, name, id, as_json):
        moved = client.set_alias(name, id, expected=expected, force=force)
    _show(moved, as_json)


@alias.command()
def canary(
    name: Name,
    id: Id,
    percent: Annotated[float, typer.Option(help="Its share of the requests.")],
    expected: Expected = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Send a share of an alias's requests to a second model. It exits 3 if that is worse than the target."""
    with modelyard.Client() as client, _quality_rule(client, name, id, as_json):
        changed = client.set_canary(name, id, percent, expected=expected, force=force)
    _show(changed, as_json)


@alias.command()
def rollout(
    name: Name,
    id: Id,
    steps: Annotated[str, typer.Option(help="The canary's shares, in percent.")] = _DEFAULT_STEPS,
    step_seconds: Annotated[float, _planned("step_seconds")] = _PLAN.step_seconds,
    min_requests: Annotated[int, _planned("min_requests")] = _PLAN.min_requests,
    max_error_rate: Annotated[float, _planned("max_error_rate")] = _PLAN.max_error_rate,
    max_latency_ratio: Annotated[float, _planned("max_latency_ratio")] = _PLAN.max_latency_ratio,
    wait: Annotated[bool, typer.Option("--wait", help="Stay until it ends. It goes on without you.")] = False,
    timeout: Timeout = None,
    expected: Expected = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Raise a canary's share step by step, and then promote it. It exits 3 if the model is refused, or aborted."""
    try:
        shares = [float(step.strip().removesuffix("%")) for step in steps.split(",")]
    except ValueError:
        raise typer.BadParameter(f"write percentages such as {_DEFAULT_STEPS}", param_hint="--steps") from None
    if timeout is not None and not wait:
        raise typer.BadParameter("it needs --wait", param_hint="--timeout")
    with modelyard.Client() as client:
        with _quality_rule(client, name, id, as_json):
            changed = client.start_rollout(
                name,
                id,
                expected=expected,
                force=force,
                steps=shares,
                step_seconds=step_seconds,
                min_requests=min_requests,
                max_error_rate=max_error_rate,
                max_latency_ratio=max_latency_ratio,
            )
        if wait:
            ended = client.wait_for_rollout(changed, timeout=timeout, on_progress=_Narrator())
            with suppress(NotFound):
                changed = client.alias(name)
            changed.rollout = ended
    _show(changed, as_json)
    if changed.rollout and changed.rollout.status == "aborted":
        raise typer.Exit(Exit.GATE_FAILED)


@alias.command()
def promote(name: Name, as_json: JsonFlag = False) -> None:
    """Move an alias to its canary now."""
    with modelyard.Client() as client:
        _show(client.promote_canary(name), as_json)


@alias.command()
def abort(name: Name, as_json: JsonFlag = False) -> None:
    """Send an alias's canary no more requests."""
    with modelyard.Client() as client:
        _show(client.abort_canary(name), as_json)


@alias.command()
def rollback(name: Name, expected: Expected = None, as_json: JsonFlag = False) -> None:
    """Move an alias back to its previous target, redeploying that first if it is inactive."""
    with modelyard.Client() as client:
        _show(client.rollback_alias(name, expected=expected), as_json)


@alias.command()
def remove(name: Name, expected: Expected = None, as_json: JsonFlag = False) -> None:
    """Remove an alias. Calls to it then fail; its target keeps serving under its id."""
    with modelyard.Client() as client:
        removed = client.remove_alias(name, expected=expected)
    if as_json:
        print_json(removed)
    else:
        print(f"{removed.name} is removed (it pointed at {removed.target})")


@alias.command()
def get(name: Name, as_json: JsonFlag = False) -> None:
    """Print the id that an alias points at."""
    with modelyard.Client() as client:
        found = client.alias(name)
    if as_json:
        print_json(found)
    else:
        print(found.target)


@alias.command("list")
def list_aliases(as_json: JsonFlag = False) -> None:
    """List the aliases, and their canaries."""
    with modelyard.Client() as client:
        aliases = list(client.aliases())
        if as_json:
            print_json({"items": aliases, "next": None})
            return

        def marked(id: str | None) -> str:
            condition = id and client.get(id).condition
            return f"{id} ({condition})" if condition not in (None, "deployed") else id or ""

        rows = [
            [one.name, marked(one.target), marked(one.previous), one.actor, f"{one.time:%F %R %Z}"] for one in aliases
        ]
    out.print(table(["ALIAS", "TARGET", "PREVIOUS", "MOVED BY", "AT"], rows) if rows else "No aliases.")
    for each in aliases:
        if each.rollout and each.rollout.status != "promoted":
            print(_course(each.rollout))


@contextmanager
def _quality_rule(client: "modelyard.Client", name: str, id: str, as_json: bool) -> Iterator[None]:
    try:
        with err.status("Waiting for any quality score that is under way"):
            yield
    except Conflict as refusal:
        if refusal.code not in (WORSE_MODEL, UNSCORED_MODEL):
            raise
        err.print(printable(f"error: {refusal.message}"), style="red", soft_wrap=True)
        with suppress(ModelyardError):  # The refusal stands without its rows.
            evidence = client.comparison(id, name, worst=SHOWN)
            (print_json if as_json else show_comparison)(evidence)
        raise typer.Exit(Exit.GATE_FAILED) from None


class _Narrator:
    """Says how a rollout stands at each step, when it begins to wait for something else, and else twice a minute."""

    def __init__(self) -> None:
        self._said: object = None

    def __call__(self, rollout: Rollout) -> None:
        standing = rollout.step_id, rollout.reason.partition(":")[0], time.monotonic() // 30
        if rollout.status == "running" and standing != self._said:
            self._said = standing
            err.print(printable(f"{rollout.progress}: {rollout.reason}"), soft_wrap=True)


def _course(rollout: Rollout) -> str:
    standing = "is the canary" if rollout.status == "running" else f"was {rollout.status} as the canary"
    return printable(f"{rollout.target} {standing} of {rollout.name} at {rollout.progress}: {rollout.reason}")


def _show(changed: Alias, as_json: bool) -> None:
    if as_json:
        print_json(changed)
        return
    before = changed.previous or changed.rolled_back_from
    print(f"{changed.name} points at {changed.target}" + (f" (before: {before})" if before else ""))
    if changed.rollout:
        print(_course(changed.rollout))
    if evidence := (changed.rollout or changed).evidence:
        err.print(printable(evidence), style="dim", soft_wrap=True)
