"""Accuracy on ordinary photos beside accuracy on the cropped set, over the real service.

    python -m benchmarks.cropping [--splits 10] [--offline]

Five pictures a person train, with no options. A photo whose face is missed counts as an error.
"""

import argparse
import io
import tempfile

import numpy as np
from PIL import Image
from skimage import data

from benchmarks import datasets
from tests.service import Service

SCENES = ("brick", "grass", "gravel", "coffee", "rocket", "coins", "moon", "page", "text")
FRAMES = ((320, 240), (480, 360), (640, 480), (360, 480))


def backdrop(rng, size):
    """A random part of a photograph that shows no face."""
    scene = Image.fromarray(getattr(data, rng.choice(SCENES))()).convert("L")
    width, height = (rng.uniform(0.5, 1) * np.array(scene.size)).astype(int)
    left, top = rng.integers(scene.width - width + 1), rng.integers(scene.height - height + 1)
    return scene.resize(size, box=(left, top, left + width, top + height))


def pasted(faces, seed=0):
    """Each face at 0.6 to 1.6 times its size, somewhere on a backdrop."""
    rng = np.random.default_rng(seed)
    for face in faces:
        photo = backdrop(rng, FRAMES[rng.integers(len(FRAMES))])
        width, height = (rng.uniform(0.6, 1.6) * np.array(face.shape[::-1])).astype(int)
        corner = rng.integers(photo.width - width), rng.integers(photo.height - height)
        photo.paste(Image.fromarray(face).resize((width, height)), corner)
        yield np.asarray(photo)


def as_files(pictures):
    files = []
    for index, picture in enumerate(pictures):
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "PNG", compress_level=1)
        files.append((f"{index}.png", file.getvalue()))
    return files


def answers(service, files):
    """The first answer for each file: that of its largest face, or the one that says none."""
    response = service.client.post("/predict?model=bench", files=[("files", one) for one in files])
    predictions = response.raise_for_status().json()["predictions"]
    return list({one["index"]: one for one in reversed(predictions)}.values())[::-1]


def measure(service, title, pictures, labels, splits, **options):
    files, right, missed, seconds = as_files(pictures), [], [], []
    for seed in range(splits):
        training, test = datasets.split(labels, 5, seed)
        named = [
            (f"person-{labels[index]}/{files[index][0]}", files[index][1]) for index in training
        ]
        report = service.train("bench", named, **options)["report"]
        seconds.append(report["seconds"])
        for index, one in zip(
            test, answers(service, [files[index] for index in test]), strict=True
        ):
            right.append(one["label"] == f"person-{labels[index]}")
            missed.append("error" in one)
    figures = f"{np.mean(right):.1%} | {np.mean(missed):.1%} | {np.mean(seconds):.1f} s"
    print(f"| {title} | {report['crop']} | {figures} |", flush=True)


def _service(store, offline):
    if offline:
        return Service(store, env={"HF_HUB_OFFLINE": "1", "HF_HOME": f"{store}/no-networks"})
    return Service(store, networks=datasets.NETWORKS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--offline", action="store_true", help="without any network")
    arguments = parser.parse_args()
    splits = arguments.splits
    faces, people = datasets.orl()
    photos = list(pasted(faces, seed=1))
    with tempfile.TemporaryDirectory() as store, _service(store, arguments.offline) as service:
        print("| Set | Crop | Accuracy | No face found | Training |\n" + "| --- " * 5 + "|")
        measure(service, "Yale_64x64, aligned and cropped", *datasets.yale_64(), splits)
        measure(service, "Yale, whole photos", *datasets.yale(), splits)
        measure(service, "ORL", faces, people, splits)
        measure(service, "ORL pasted, `crop=none`", photos, people, splits, crop="none")
        measure(service, "ORL pasted", photos, people, splits)
        rng = np.random.default_rng(2)
        walls = as_files(np.asarray(backdrop(rng, size)) for size in FRAMES * 25)
        fooled = sum("error" not in one for one in answers(service, walls))
        print(f"\nA face was seen in {fooled} of {len(walls)} bare backdrops.")


if __name__ == "__main__":
    main()
