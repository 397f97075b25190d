"""scikit-learn's handwritten digits as pictures, for the demo and the console."""

import io
import zipfile
from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image

HELD_OUT_EVERY = 5


@cache
def digit_files() -> dict[str, bytes]:
    """PNG files by path, such as train/7/0017.png and test/7/0240.png."""
    # Read from the file, since importing scikit-learn would double the server's memory.
    table = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    files = {}
    for index, row in enumerate(np.loadtxt(str(table), delimiter=",", dtype=int)):
        part = "train" if index % HELD_OUT_EVERY else "test"
        picture = io.BytesIO()
        Image.fromarray((row[:64].reshape(8, 8) * 255 // 16).astype(np.uint8)).save(picture, "PNG")
        files[f"{part}/{row[64]}/{index:04}.png"] = picture.getvalue()
    return files


@cache
def digits_zip() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, picture in digit_files().items():
            archive.writestr(name, picture)
    return content.getvalue()


def unseen_digit(digit: int) -> tuple[str, bytes]:
    """The path and content of a picture of this digit that is held out of training."""
    return max(file for file in digit_files().items() if file[0].startswith(f"test/{digit}/"))
