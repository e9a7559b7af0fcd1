"""Which tests share a worker under `--dist loadgroup`, and in what order the groups start."""

import pytest

# Each takes many seconds to start, so the tests that use it make one group, whichever folder they are in.
_SHARED_FIXTURES = ("stack", "kubernetes")
# Longest first, so that no worker is left with a long group at the end. The others follow.
_LONG_GROUPS = (
    *("kubernetes", "stack", "predictor", "quantizer", "gateway", "chaos", "formats", "launcher", "cluster"),
    *("web", "pipeline", "manager", "arena", "deployer", "scorer"),
)


def group_of(item: pytest.Function) -> str:
    """By default it is the test's folder, so that a folder's fixtures are built once."""
    if mark := item.get_closest_marker("xdist_group"):
        return mark.args[0]
    for name in _SHARED_FIXTURES:
        if name in item.fixturenames and not hasattr(item.module, name):  # A file may have a stack of its own.
            return name
    return item.path.parent.name


def _place(item: pytest.Function) -> tuple[int, str]:
    group = group_of(item)
    return _LONG_GROUPS.index(group) if group in _LONG_GROUPS else len(_LONG_GROUPS), group


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    yield
    items.sort(key=_place)
