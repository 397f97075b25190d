"""Whatever the bytes, reading ends in samples or in a message for the user."""

import gzip
import random

import numpy as np
import pytest

from tensormachines.app.readers import ModelInput, Upload, is_quick_to_read
from tensormachines.core.errors import InputError
from tests.readers.making import (
    ask,
    deflate64_zip,
    idx,
    noise,
    picture,
    pictures,
    read,
    tarred,
    zipped,
)
from tests.service import npy_bytes, npz_bytes

X, Y = noise(4, 6, 5), np.array([1, 1, 2, 2])
SET = pictures("a/1.png", "b/2.png") | {"labels.csv": b"file,label\n1.png,x\n2.png,y\n"}
# Not MATLAB or HDF5: their libraries can crash or hang, which is why workers read them.
ORIGINALS = {
    **{kind: picture(X[0], kind) for kind in ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP")},
    "zip": zipped(SET),
    "tar": tarred(SET)[:4096],
    "deep TIFF": picture(X[0] * np.uint16(9), "TIFF", compression="tiff_lzw"),
    "JPEG 2000": picture(X[0], "JPEG2000"),
    "deflate64": deflate64_zip(SET),
    "xz": tarred(SET, "w:xz", preset=0),
    "gz": gzip.compress(idx(X)),
    "npy": npy_bytes(X),
    "npz": npz_bytes(X=X, y=Y),
    "csv": b"Title\nid,a,b,kind\n1,1.5,2,x\n2,2.5,3,y\n3,0.5,4,x\n",
    "json": b'{"samples": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], "labels": [1, "a"]}',
}


def mutated(content, generator):
    changed = bytearray(content)
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(changed))
        changed[at : at + generator.choice([0, 1, 1, 1, 4])] = [
            generator.choice([generator.randrange(256), generator.choice(content)])
        ]
    return bytes(changed[: generator.choice([None, None, None, generator.randrange(len(changed))])])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ORIGINALS)
def test_damaged_files_never_raise_anything_else(kind):
    generator, refused = random.Random(kind), 0
    for _ in range(120):
        files = {"upload": mutated(ORIGINALS[kind], generator)}
        is_quick_to_read(Upload("upload", files["upload"]))
        try:
            assert len(read(files, memory=2**24, crop="none").samples)
            assert ask(files, ModelInput((6, 5), True)).parts
        except InputError as error:
            refused += 1
            assert str(error).endswith(".")
    assert refused
