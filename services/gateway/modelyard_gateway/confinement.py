"""Keeps a key that is limited to projects inside them. A route that says nothing about it is closed to such keys."""

from collections.abc import Callable
from typing import TypeVar

from fastapi import Request

from modelyard_gateway.directory import Directory
from modelyard_gateway.keys import KeyHolder

Route = TypeVar("Route", bound=Callable[..., object])

_OPEN: set[object] = set()


def keeps_to_projects(route: Route) -> Route:
    """Marks a route that checks or filters by the caller's projects itself."""
    _OPEN.add(route)
    return route


async def confine(request: Request, caller: KeyHolder, directory: Directory) -> None:
    """A route about one submission, alias or project needs no mark: what its path names is checked here."""
    if caller.projects is None or request.scope["endpoint"] in _OPEN:
        return
    match request.scope["path"].removeprefix("/views").split("/")[1:], request.path_params:
        case ["submissions" | "aliases", *_], {"id": model} | {"name": model}:
            await directory.require_within(model, caller)
        case ["projects", *_], {"name": project}:
            caller.require_project(project)
        case _:
            raise caller.outside("what this route is about")
