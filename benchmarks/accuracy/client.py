"""Training and evaluating over HTTP: pictures go as PNG files, anything else as .npz."""

import io

import numpy as np
from PIL import Image

from tests.service import npz_bytes


def _png(levels):
    buffer = io.BytesIO()
    Image.fromarray(levels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def files_of(samples, labels):
    if samples.dtype != np.uint8 or samples.ndim == 2:
        return [("set.npz", npz_bytes(X=samples, y=labels))]
    pairs = enumerate(zip(samples, labels, strict=True))
    return [(f"{label}/{index}.png", _png(sample)) for index, (sample, label) in pairs]


def train_and_evaluate(service, samples, labels, train, test, normal=None, **options):
    """The training report and the metrics on the test samples."""
    report = service.train("accuracy", files_of(samples[train], labels[train]), **options)["report"]
    files = [("files", file) for file in files_of(samples[test], labels[test])]
    fields = {} if normal is None else {"normal": str(normal)}
    response = service.client.post("/evaluate?model=accuracy", files=files, data=fields)
    assert response.status_code == 200, response.text
    metrics = response.json()
    # A picture in which no face was found counts as an error.
    metrics["accuracy"] *= metrics["n_samples"] / len(test)
    return report, metrics
