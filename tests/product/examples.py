"""The files that the docs' examples name, and the programs that these tests need."""

import os
import shutil
import sysconfig
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.people import lfw, opened

SCRIPTS = Path(sysconfig.get_path("scripts"))
PEOPLE = ("ann", "bob", "eve")


def program(*names):
    """The path of the first that is installed. Without one a test skips, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")


def clean_environment(**settings):
    kept = {key: value for key, value in os.environ.items() if "TENSORMACHINES_" not in key}
    return kept | {f"TENSORMACHINES_{name.upper()}": value for name, value in settings.items()}


def portrait(person, number):
    """A smooth pattern that is the person's own, a little different in each picture."""
    seed = zlib.crc32(person.encode())
    pattern = np.random.default_rng(seed).uniform(40, 215, (7, 6))
    pattern += np.random.default_rng([seed, number]).normal(0, 12, pattern.shape)
    return Image.fromarray(pattern.clip(0, 255).astype(np.uint8)).resize((46, 56))


def write_portraits(folder, person, numbers, suffix="png"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.{suffix}" for number in numbers]
    for number, path in zip(numbers, paths, strict=True):
        portrait(person, number).save(path)
    return paths


def write_examples(folder):
    """Made-up pictures of made-up people and parts. photo.png is one more of ann."""
    for person in PEOPLE:
        write_portraits(folder / "photos" / person, person, range(1, 7))
    shutil.make_archive(folder / "photos", "zip", folder / "photos")
    portrait("ann", 99).save(folder / "photo.png")
    write_portraits(folder / "zoe", "zoe", range(1, 4))
    for person in ("s1", "s2", "s7"):
        write_portraits(folder / "orl" / person, person, range(1, 6), "pgm")
    shutil.make_archive(folder / "orl", "zip", folder / "orl")
    shutil.copytree(folder / "orl/s7", folder / "s7")
    for number in range(4):
        part = portrait("part", number).resize((80, 80))
        (folder / "good").mkdir(exist_ok=True)
        part.save(folder / "good" / f"{number}.png")
    shutil.make_archive(folder / "good", "zip", folder / "good")
    part.save(folder / "rejected.jpg")
    (folder / "checked/good").mkdir(parents=True)
    portrait("part", 9).resize((80, 80)).save(folder / "checked/good/1.png")
    part.paste(0, (30, 30, 40, 36))
    part.save(folder / "part.png")
    (folder / "checked/faulty").mkdir()
    part.save(folder / "checked/faulty/1.png")
    return folder


def write_people(folder, photo):
    """The files of the pages on faces. photo(person, number) gives a picture."""
    files = {"door.jpg": ("ann", 4), "passport.jpg": ("bob", 4), "selfie.jpg": ("bob", 5)}
    files |= {"today/1.jpg": ("ann", 5), "today/2.jpg": ("bob", 6), "today/3.jpg": ("visitor", 1)}
    files |= {f"staff/{person}/{n}.jpg": (person, n) for person in PEOPLE for n in (1, 2)}
    files |= {f"trial/{person}/3.jpg": (person, 3) for person in PEOPLE}
    files |= {"trial/visitors/1.jpg": ("visitor", 2)}
    files |= {f"zoe/{n}.png": ("zoe", n) for n in (1, 2, 3)}
    for name, which in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo(*which).save(folder / name)
    shutil.make_archive(folder / "team", "zip", folder / "staff")


def real_photo(person, number):
    """One of LFW's people stands in for each of ours."""
    albums = list(lfw("people", "development").values())
    return opened(albums[(*PEOPLE, "zoe", "visitor").index(person)][number])


def train_on_photos(service, folder, name):
    return service.train(name, [("photos.zip", (folder / "photos.zip").read_bytes())])
