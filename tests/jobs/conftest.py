import pytest

from tests.service import Service


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A server whose whole store one file's tests may search."""
    with Service(tmp_path_factory.mktemp("store")) as running:
        yield running
