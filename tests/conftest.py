import os
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_limits

from tests.service import Service

# Tests never download a network: they use those that are here, or a hub of their own.
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Its threads spin while they wait, which is very slow beside servers and other tests."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One server for every test that needs no settings of its own. Use model names of your own."""
    with Service(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def start_service(tmp_path):
    """Starts servers, on the test's own store unless another is given, and stops them after it."""
    with ExitStack() as stack:

        def start(store=None, **settings):
            return stack.enter_context(Service(store or tmp_path / "store", **settings))

        yield start
