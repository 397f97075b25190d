"""Real data sets, which are not part of the project: tests that need one skip without it."""

import pytest

from benchmarks.datasets import DATA


def shared_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in {DATA}; set TENSORMACHINES_DATA to the folder that holds it")
    return path
