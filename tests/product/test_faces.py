import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

from benchmarks import datasets
from benchmarks.cropping import pasted
from tensormachines.core.faces import crop as faces
from tests.shared_data import shared_file

HEAD = Image.fromarray(data.astronaut()).crop((145, 20, 305, 210))
NOSE = np.array([0.5, 0.52])  # in shares of HEAD


def photo(*places, size=(640, 480)):
    """HEAD at each (left, top, zoom) on a brick wall, and where its nose is."""
    wall = Image.fromarray(data.brick()).convert("RGB").resize(size)
    noses = []
    for left, top, zoom in places:
        head = HEAD.resize((round(HEAD.width * zoom), round(HEAD.height * zoom)))
        wall.paste(head, (left, top))
        noses.append((left, top) + NOSE * head.size)
    return np.asarray(wall), noses


def centre(box):
    return np.array([box.left + box.width / 2, box.top + box.height / 2])


def test_the_cut_is_the_same_wherever_the_face_is():
    rng = np.random.default_rng(0)
    cuts = []
    for zoom in np.linspace(0.5, 1.8, 8):
        levels, (nose,) = photo((rng.integers(340), rng.integers(130), zoom))
        (box,) = faces.find_faces(levels)
        assert np.abs(centre(box) - nose).max() < 0.15 * box.width
        cuts.append(faces.cut_face(levels, box).ravel())
    assert np.corrcoef(cuts).min() > 0.85


def test_several_faces_come_largest_first():
    levels, noses = photo((400, 60, 1.3), (30, 250, 0.9), (220, 20, 0.6))
    boxes = faces.find_faces(levels)
    np.testing.assert_allclose([centre(box) for box in boxes], noses, atol=15)
    assert faces.find_faces(levels, largest_only=True) == boxes[:1]


def test_a_crowd():
    places = [(100 * column, 115 * row, 0.55) for row in range(7) for column in range(10)]
    assert len(faces.find_faces(photo(*places, size=(1000, 805))[0])) == 70


@pytest.mark.parametrize("degrees", [-15, 25])
def test_a_tilted_head(degrees):
    levels, (nose,) = photo((60, 50, 1.2))
    tilted = Image.fromarray(levels).rotate(degrees, Image.Resampling.BILINEAR, center=tuple(nose))
    (box,) = faces.find_faces(np.asarray(tilted))
    assert np.abs(centre(box) - nose).max() < 25


def test_a_face_at_the_edge():
    levels, (nose,) = photo((-35, -45, 1))
    (box,) = faces.find_faces(levels)
    assert np.abs(centre(box) - nose).max() < 15
    assert faces.cut_face(levels, box).shape == (112, 92, 3)
    assert faces.Box(-5, 470, 50, 60).within(480, 640) == (0, 470, 45, 10)


def test_a_sliver_of_a_16_bit_range_keeps_its_face_and_its_levels():
    levels = photo((200, 100, 1))[0]
    dim = 1 + levels.astype(np.float32) / 200
    (box,), (dim_box,) = faces.find_faces(levels), faces.find_faces(dim)
    np.testing.assert_allclose(dim_box, box, atol=3)
    np.testing.assert_allclose(
        (faces.cut_face(dim, box) - 1) * 200, faces.cut_face(levels, box), atol=1.01
    )


@pytest.mark.parametrize(
    "levels",
    [
        data.brick(),
        data.grass(),
        data.rocket(),
        np.zeros((200, 300), np.uint8),
        np.ones((200, 300), np.float32),
        np.zeros((1, 900), np.uint8),
        gaussian_filter(np.random.default_rng(0).integers(256, size=(240, 320), dtype=np.uint8), 3),
    ],
)
def test_no_face(levels):
    assert faces.find_faces(levels) == []


def test_auto_is_on_only_where_most_faces_are_small():
    wide, wall = photo((200, 100, 1))[0], data.brick()
    tight = np.asarray(HEAD.crop((25, 35, 135, 165)).resize((330, 390)))
    assert faces.find_faces(tight)
    assert faces.wants_crop([wide, wall, wide])
    assert not faces.wants_crop([wide, wall, wall])
    assert not faces.wants_crop([tight] * 3)
    assert not any(faces.could_hide_face(*size) for size in [(8, 8), (112, 92), (100, 100)])


def test_turned_heads_and_harsh_light():
    shared_file("orl/orl.zip"), shared_file("yale.zip")
    for pictures in (list(pasted(datasets.orl()[0][::10])), datasets.yale()[0][::3]):
        assert np.mean([len(faces.find_faces(one)) == 1 for one in pictures]) >= 0.95
        assert faces.wants_crop(pictures[: faces.PROBE_COUNT])


def test_the_service_answers_each_face_in_the_pixels_of_the_upload(service):
    def jpeg(name, levels):
        file = io.BytesIO()
        Image.fromarray(levels).save(file, "JPEG")
        return name, file.getvalue()

    photos = [jpeg(f"IMG_{n}.jpg", photo((70 * n, 30 * n, 0.8 + n / 10))[0]) for n in range(5)]
    assert service.train("faces-cropped", photos)["report"]["crop"] == "face"
    pair, noses = photo((1500, 300, 5), (200, 900, 3.5), size=(2560, 1920))
    files = [("files", jpeg("pair.jpg", pair)), ("files", jpeg("wall.jpg", data.brick()))]
    answer = service.client.post("/predict?model=faces-cropped", files=files).json()
    *found, missed = answer["predictions"]
    assert [one["index"] for one in answer["predictions"]] == [0, 0, 1]
    np.testing.assert_allclose([centre(faces.Box(**one["box"])) for one in found], noses, atol=60)
    assert "wall.jpg" in missed["error"]
