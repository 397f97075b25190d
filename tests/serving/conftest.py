import numpy as np
import pytest
from skimage.data import astronaut

from tests.serving.planted import encoded, in_folders, stripes


@pytest.fixture(scope="session")
def striped(service):
    """The name of a classifier of the planted stripes, trained on PNGs."""
    service.train("striped", in_folders(*stripes(12, seed=0)))
    return "striped"


@pytest.fixture(scope="session")
def across(service):
    """The name of a one-class model of the first kind of stripes."""
    pictures, labels = stripes(40, seed=0)
    service.train("across", in_folders(pictures[:40], labels[:40]))
    return "across"


@pytest.fixture(scope="session")
def portrait():
    """One face, at about rows 70 to 170 and columns 80 to 180."""
    return astronaut()[:300, 96:396]


@pytest.fixture(scope="session")
def cropping(service, portrait):
    photos = [
        (f"ada/{shift}.png", encoded(np.roll(portrait, shift, 1))) for shift in range(0, 40, 8)
    ]
    service.train("cropping", photos, crop="face")
    return "cropping"
