"""An image installs one extra, so that extra must bring all that its service can import, however late."""

import ast
import sys
import tomllib
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from modelyard_cli.main import _GROUPS

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MODULES = {
    ".".join(file.relative_to(ROOT / Path(package).parent).with_suffix("").parts).removesuffix(".__init__"): file
    for package in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    for file in (ROOT / package).rglob("*.py")
}
SERVICES = sorted(folder.parent.name for folder in ROOT.glob("services/*/modelyard_*"))
# The operator's commands that the docs run inside a container.
COMMANDS = {
    "deployer": ["modelyard_cli.doctor.bus", "modelyard_cli.doctor.cluster", "modelyard_cli.operator_bus"],
    "quantizer": ["modelyard_cli.doctor.store"],
}
providers = cache(metadata.packages_distributions)


def imported_by(node: ast.AST, lazily: bool) -> set[str]:
    match node:
        case ast.Import():
            return {alias.name for alias in node.names}
        case ast.ImportFrom():
            return {f"{node.module}.{alias.name}" for alias in node.names}
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return set()
        case ast.FunctionDef() | ast.AsyncFunctionDef() if not lazily:
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in imported_by(child, lazily)}


@cache
def imports_of(module: str, lazily: bool) -> set[str]:
    return imported_by(ast.parse(MODULES[module].read_bytes()), lazily) if module in MODULES else set()


def libraries_behind(modules: list[str], lazily: bool) -> set[str]:
    seen, waiting = set(), set(modules)
    while waiting:
        seen.add(name := waiting.pop())
        found = imports_of(name, lazily)
        waiting |= (found | {name.rpartition(".")[0] or name}) - seen
    return {name for name in seen if "." not in name} - MODULES.keys() - sys.stdlib_module_names


@cache
def requirements_of(name: str, extra: str) -> list[Requirement]:
    if name == "modelyard":  # The installed metadata may be older than the file.
        project = PYPROJECT["project"]
        return list(map(Requirement, project["optional-dependencies"][extra] if extra else project["dependencies"]))
    listed = map(Requirement, metadata.requires(name) or [])
    return [each for each in listed if not each.marker or each.marker.evaluate({"extra": extra})]


def installed_by(extra: str) -> set[str]:
    seen, waiting = set(), {("modelyard", ""), ("modelyard", extra)}
    while waiting:
        seen.add(wanted := waiting.pop())
        for each in requirements_of(*wanted):
            waiting |= {(canonicalize_name(each.name), part) for part in ("", *each.extras)} - seen
    return {name for name, _ in seen}


def missing(libraries: set[str], extra: str) -> set[str]:
    installed = installed_by(extra)
    return {name for name in libraries if installed.isdisjoint(map(canonicalize_name, providers().get(name, [])))}


@pytest.mark.parametrize("service", SERVICES)
def test_a_services_extra_has_all_that_it_imports(service):
    own = [name for name in MODULES if name.partition(".")[0] == f"modelyard_{service}"]

    assert missing(libraries_behind([*own, *COMMANDS.get(service, [])], lazily=True), service) == set()


def test_the_extra_bus_has_all_that_a_gate_imports_and_no_torch():
    libraries = libraries_behind(["modelyard.gate", "modelyard.events"], lazily=True)

    assert missing(libraries | {"torch"}, "bus") == {"torch"}


def test_a_bare_install_starts_the_command_and_has_no_torch():
    commands = [f"modelyard_cli.commands.{group}" for group in _GROUPS]
    libraries = libraries_behind(["modelyard_cli.main", *commands], lazily=False)

    assert missing(libraries | {"torch"}, extra="") == {"torch"}
