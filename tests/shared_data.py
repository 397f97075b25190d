"""Real data sets, which are not part of the project: tests that need one skip without it."""

import os

import pytest

from benchmarks.datasets import DATA, NETWORKS
from tensormachines.app.networks.catalogue import DINOV2, SFACE, YUNET
from tensormachines.app.networks.files import find


def _missing(reason):
    """Where CI has the data, a file that is not found must not pass for a test that ran."""
    (pytest.fail if os.environ.get("CI") and DATA.exists() else pytest.skip)(reason)


def shared_file(name):
    path = DATA / name
    if not path.exists():
        _missing(f"{name} is not in {DATA}; set TENSORMACHINES_DATA to the folder that holds it")
    return path


def shared_networks():
    """The folder of the two face networks, which tests never download."""
    if not all((NETWORKS / weights.file).exists() for weights in (YUNET, SFACE)):
        _missing(f"The face networks are not in {NETWORKS}; set TENSORMACHINES_NETWORKS")
    return NETWORKS


def shared_dinov2():
    """Tests never download it."""
    if find(DINOV2) is None:
        pytest.skip("DINOv2 is not here: run `tensormachines networks --fetch`")
