"""Real data sets, which are not part of the project: tests that need one skip without it."""

import os
from pathlib import Path

import pytest

from benchmarks.datasets import DATA
from tensormachines.app.networks.catalogue import SFACE, YUNET

NETWORKS = Path(os.environ.get("TENSORMACHINES_NETWORKS") or DATA.parent / "networks")


def shared_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in {DATA}; set TENSORMACHINES_DATA to the folder that holds it")
    return path


def shared_networks():
    """The folder of the two face networks, which tests never download."""
    if not all((NETWORKS / weights.file).exists() for weights in (YUNET, SFACE)):
        pytest.skip(f"The face networks are not in {NETWORKS}; set TENSORMACHINES_NETWORKS")
    return NETWORKS
