import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

from tensormachines.core.faces import alignment
from tensormachines.core.faces.aligned import EmbeddingFinder, embedding_of
from tensormachines.core.originals import Original

HEAD = Image.fromarray(data.astronaut()).crop((105, 0, 345, 240))


def faces(picture, run):
    return EmbeddingFinder().faces(Original.of(np.asarray(picture)), run, largest_only=False)


def on_wall(head, size=(640, 480)):
    wall = Image.fromarray(data.brick()).convert("RGB").resize(size)
    wall.paste(head, (150, 100))
    return wall


def masked():
    head = HEAD.copy()
    ImageDraw.Draw(head).rectangle((80, 125, 160, 175), fill="lightblue")
    return head


VARIANTS = {
    **{f"tilted {a}": (on_wall(HEAD.rotate(a, 2, expand=True)), 0.9) for a in (-25, 45, 90, 180)},
    "small": (on_wall(HEAD.reduce(4)), 0.7),
    "large": (HEAD.resize((1500, 1500)), 0.9),
    "tight": (HEAD.crop((72, 55, 170, 180)), 0.7),
    "grey, 16 bits": (np.asarray(HEAD.convert("L"), np.float32) / 200, 0.8),
    "dim": (HEAD.point(lambda level: level // 5), 0.9),
    "masked": (masked(), 0.6),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_face_is_found_and_stays_itself(run, name):
    picture, least = VARIANTS[name]
    (plain,), (found,) = faces(HEAD, run), faces(picture, run)
    assert embedding_of(plain) @ embedding_of(found) > least


def test_a_group_photo_of_12_megapixels_gives_each_face_once_largest_first(run):
    photo = Image.new("RGB", (4032, 3024), "grey")
    # Some lie across the edges of the tiles that are searched.
    places = [(100, 100, 1400), (1850, 1850, 400), (1700, 300, 200), (3500, 1740, 110)]
    for left, top, side in places:
        photo.paste(HEAD.resize((side, side)), (left, top))
    boxes = [face.box_in(3024, 4032) for face in faces(photo, run)]
    for box, (left, top, side) in zip(boxes, places, strict=True):
        centre = box.left + box.width / 2 - left, box.top + box.height / 2 - top
        np.testing.assert_allclose(np.divide(centre, side), (0.5, 0.49), atol=0.06)


@pytest.mark.parametrize(
    "levels",
    [data.brick(), data.coffee(), np.zeros((200, 300), np.uint8), np.ones((1, 900), np.float32)],
)
def test_no_face(run, levels):
    assert faces(levels, run) == []


def test_a_planted_pose_is_recovered():
    rng = np.random.default_rng(0)
    for factor, origin in rng.normal(0, (2, 300), (20, 2)) * np.exp(7j * rng.random((20, 2))):
        planted = alignment.Pose(factor, origin)
        np.testing.assert_allclose(alignment.pose_of(planted(alignment.TEMPLATE)), planted)


def test_a_reduced_cut_lies_where_the_pose_says():
    ramp = Image.fromarray(np.tile(np.arange(250, dtype=np.uint8), (250, 1)))
    pose = alignment.Pose(3.2 * np.exp(0.3j), 90 + 40j)
    expected = pose(np.arange(30) + 1j * np.arange(30)[:, None]).real
    np.testing.assert_allclose(
        alignment.cut(ramp, pose, 30)[1:-1, 1:-1, 0], expected[1:-1, 1:-1], atol=1.1
    )
