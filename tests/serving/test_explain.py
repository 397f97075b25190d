import io

import numpy as np
import pytest
from PIL import Image

from tests.serving.planted import detail, encoded, form, in_folders, stripes

PNG = {"Accept": "image/png"}


def explain(service, model, picture, headers=None, **query):
    files = form([("a.png", encoded(picture))])
    params = {"model": model} | query
    return service.client.post("/explain", params=params, files=files, headers=headers)


def peak(values):
    return np.unravel_index(np.argmax(values), np.shape(values))


@pytest.fixture(scope="module")
def patched(service):
    """A picture larger than the model keeps, with a patch at rows 210-260, columns 40-90."""
    pictures, labels = stripes(13, seed=0, shape=(300, 200))
    service.train("large-across", in_folders(pictures[:12], labels[:12]))
    picture = pictures[12].copy()
    picture[210:260, 40:90] = pictures[13, 210:260, 40:90]
    return picture


def test_the_map_peaks_at_a_planted_patch_in_the_inputs_own_rows_and_columns(service, patched):
    found = explain(service, "large-across", patched).json()
    assert found["target"] == "anomaly"
    assert found["prediction"]["is_anomaly"]
    assert list(np.shape(found["importance"])) == found["shape"] == [300, 200]
    row, column = peak(found["importance"])
    assert 200 <= row < 270
    assert 30 <= column < 100
    reduced = explain(service, "large-across", patched, max_side=150).json()
    assert np.shape(reduced["importance"]) == (150, 100)
    assert peak(reduced["importance"]) == pytest.approx((row / 2, column / 2), abs=4)


def test_the_heat_map_is_drawn_over_the_whole_picture(service, patched):
    response = explain(service, "large-across", patched, PNG)
    assert response.headers["content-type"] == "image/png"
    drawn = np.asarray(Image.open(io.BytesIO(response.content))).astype(int)
    assert drawn.shape == (300, 200, 3)
    row, column = peak(drawn[..., 0] - drawn[..., 2])
    assert 200 <= row < 270
    assert 30 <= column < 100
    assert np.corrcoef(drawn[:150].mean(axis=2).ravel(), patched[:150].ravel())[0, 1] > 0.9


def test_a_cropped_face_is_explained_where_it_lies(service, cropping, portrait):
    photo = np.hstack([portrait] * 2)
    lefts = set()
    for face in (0, 1):
        found = explain(service, cropping, photo, face=face).json()
        box, importance = found["prediction"]["box"], np.array(found["importance"])
        assert (found["faces"], importance.shape) == (2, (300, 600))
        left, top, width, height = box.values()
        inside = importance[top : top + height, left : left + width]
        assert np.count_nonzero(inside) == np.count_nonzero(importance) > 0
        lefts.add(left // 300)
    assert lefts == {0, 1}
    assert Image.open(io.BytesIO(explain(service, cropping, photo, PNG).content)).size == (600, 300)
    assert "`face`" in detail(explain(service, cropping, photo, face=2), 422)
    assert "No face" in detail(explain(service, cropping, np.zeros_like(photo)), 422)


@pytest.mark.parametrize("shape", [(7,), (6, 5), (4, 5, 6)])
def test_arrays_of_any_order_are_explained(service, shape):
    samples = np.random.default_rng(0).normal(size=(20, *shape))
    samples[10:].reshape(10, -1)[:, 0] += 9
    service.train("arrays", samples, [0] * 10 + [1] * 10, features="raw")
    request = {"model": "arrays", "samples": samples[-1:].tolist()}
    found = service.client.post("/explain", json=request).json()
    assert (found["target"], found["prediction"]["label"]) == ("label", 1)
    assert np.shape(found["importance"]) == shape[:2]
    assert np.argmax(found["importance"]) == 0
    drawn = service.client.post("/explain", json=request, headers=PNG)
    assert Image.open(io.BytesIO(drawn.content)).format == "PNG"


def test_several_samples_are_refused(service, striped):
    request = {"model": striped, "samples": stripes(1, seed=1)[0].tolist()}
    assert "has 3" in detail(service.client.post("/explain", json=request), 422)
