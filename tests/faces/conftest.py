import pytest

from tensormachines.app import networks
from tensormachines.app.networks.files import FOLDER_VARIABLE
from tests.service import Service
from tests.shared_data import shared_file, shared_networks


@pytest.fixture(scope="session")
def lfw_at_hand():
    shared_file("photos/lfw_people.zip"), shared_file("photos/lfw_strangers.zip")


@pytest.fixture
def run(monkeypatch):
    """The networks, in this process."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(shared_networks()))
    return networks.run


@pytest.fixture(scope="package")
def faces_service(tmp_path_factory, lfw_at_hand):
    """It has the face networks and no other."""
    folder = tmp_path_factory.mktemp("faces")
    env = {"HF_HOME": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}
    with Service(folder / "store", env=env, networks=shared_networks()) as running:
        yield running
