"""The public data sets, read without the product's readers. docs/benchmarks.md credits them."""

import io
import os
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path(os.environ.get("TENSORMACHINES_DATA", Path(__file__).parents[2] / "shared" / "data"))
NETWORKS = Path(os.environ.get("TENSORMACHINES_NETWORKS") or DATA.parent / "networks")


def _pictures(archive, wanted):
    with zipfile.ZipFile(DATA / archive) as files:
        names = sorted(filter(wanted, files.namelist()))
        pictures = [Image.open(io.BytesIO(files.read(name))) for name in names]
    mode = "RGB" if pictures[0].mode == "RGB" else "L"
    return np.stack([np.asarray(picture.convert(mode)) for picture in pictures]), names


def _folders(names):
    return np.array([Path(name).parent.name for name in names])


def _without_duplicates(samples, labels):
    first = np.sort(np.unique(samples.reshape(len(samples), -1), axis=0, return_index=True)[1])
    return samples[first], labels[first]


def _matlab(name, side):
    from scipy.io import loadmat

    content = loadmat(DATA / name)
    rows, labels = content["fea"], content["gnd"].ravel().astype(int)
    rows = rows if len(rows) == len(labels) else rows.T
    return np.ascontiguousarray(rows.reshape(-1, side, side).transpose(0, 2, 1)), labels


@cache
def orl():
    pictures, names = _pictures("orl/orl.zip", lambda name: name.endswith(".pgm"))
    return pictures, _folders(names)


@cache
def yale():
    pictures, names = _pictures("yale.zip", lambda name: "subject" in name)
    return _without_duplicates(pictures, np.array([Path(name).stem for name in names]))


def yale_64():
    return _without_duplicates(*_matlab("Yale_64x64.mat", 64))


def yale_32():
    return _without_duplicates(*_matlab("Yale_32x32.mat", 32))


def orl_32():
    return _matlab("ORL_32x32.mat", 32)


def coil():
    return _matlab("COIL20.mat", 32)


def usps(part="train"):
    import h5py

    with h5py.File(DATA / "usps.h5") as file:
        return file[part]["data"][:].reshape(-1, 16, 16), file[part]["target"][:]


@cache
def eth80():
    """Pictures, classes, and the object that each picture shows."""
    pictures, names = _pictures("eth80_64.zip", lambda name: name.endswith(".png"))
    return pictures, _folders(names), np.array([Path(name).name.split("-")[0] for name in names])


@cache
def elpv():
    pictures, names = _pictures("elpv_mono_100.zip", lambda name: name.endswith(".png"))
    return pictures, _folders(names)


@cache
def photo_classes(name):
    """flowers, caltech20 or neu_steel: the contents of its picture files, and their classes."""
    with zipfile.ZipFile(DATA / "photos" / f"{name}.zip") as files:
        names = sorted(one for one in files.namelist() if one.endswith((".jpg", ".png", ".bmp")))
        return list(map(files.read, names)), _folders(names)


def indian_pines():
    with np.load(DATA / "indian_pines_patches.npz") as content:
        return content["X"], content["y"]


def uci(name):
    """sonar, ionosphere, iris, wine or breast-cancer (less its id and its incomplete rows)."""
    cancer = name == "breast-cancer"
    path = DATA / "uci" / ("breast-cancer-wisconsin.data" if cancer else f"{name}.csv")
    rows = np.array([line.split(",") for line in path.read_text().split() if "?" not in line])
    return rows[:, int(cancer) : -1].astype(float), rows[:, -1]


def resized(pictures, height, width):
    size = (width, height)
    return np.stack(
        [np.asarray(Image.fromarray(one).resize(size, Image.Resampling.BOX)) for one in pictures]
    )


def split(labels, per_class, seed):
    """Training and test indices. per_class is a count, or a share of each class if below 1."""
    rng = np.random.default_rng(seed)
    chosen = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = per_class if per_class >= 1 else round(per_class * len(members))
        chosen[rng.choice(members, count, replace=False)] = True
    return np.flatnonzero(chosen), np.flatnonzero(~chosen)
