import pytest

from tests.arena.ring import open_ring


@pytest.fixture(scope="package")
def ring(tmp_path_factory):
    """Shared: use a project of your own."""
    with open_ring(tmp_path_factory.mktemp("ring")) as opened:
        opened.start_arena()
        yield opened
