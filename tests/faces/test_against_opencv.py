"""The detector's decoding, the alignment and the rewritten graph, beside their reference."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.datasets import NETWORKS
from benchmarks.peers.opencv import OpenCV
from benchmarks.people import lfw
from tensormachines.app.networks import runtime, sface
from tensormachines.app.networks.catalogue import SFACE
from tensormachines.core.faces import aligned, alignment, landmarks, yunet


@pytest.fixture
def seen(run, lfw_at_hand):
    """OpenCV, and for some photos the picture as RGB and as BGR with its faces."""
    peer = OpenCV(NETWORKS)
    found = [peer.faces(album[0]) for album in list(lfw(part="development").values())[:8]]
    return peer, [(picture[..., ::-1].copy(), picture, faces) for picture, faces in found]


def test_one_look_gives_the_same_boxes_landmarks_and_scores(run, seen):
    for rgb, _, theirs in seen[1]:
        ours = yunet.distinct(yunet.detect(rgb, run, 0.8))
        corners = ours.centres - ours.sizes / 2
        rows = np.column_stack([corners, ours.sizes, ours.landmarks.reshape(-1, 10), ours.scores])
        np.testing.assert_allclose(rows, theirs, atol=2e-3)


def test_the_same_landmarks_give_the_same_cut_and_embedding(run, seen):
    peer, photos = seen
    session = runtime.session_of(sface.build(NETWORKS / SFACE.file, int8=False).SerializeToString())

    def exactly(name, face):
        return session.run(None, {"picture": face})

    for rgb, bgr, (face, *_) in photos:
        pose = alignment.pose_of(alignment.as_points(face[4:14].reshape(5, 2)))
        theirs = peer.recogniser.alignCrop(bgr, face)[..., ::-1]
        assert np.abs(alignment.cut(Image.fromarray(rgb), pose) - theirs.astype(int)).mean() < 1
        reference = peer.embed(bgr, face)
        np.testing.assert_allclose(aligned.embed(theirs.copy(), exactly), reference, atol=1e-5)
        assert aligned.embed(theirs.copy(), run) @ reference > 0.993


def test_the_doubling_graph_sees_what_the_plain_one_would(run, seen):
    small = np.asarray(Image.fromarray(seen[1][0][0]).resize((128, 128)))
    (plain,) = run("yunet", small.repeat(2, axis=0).repeat(2, axis=1))
    np.testing.assert_allclose(run("yunet-doubling", small)[0], plain[:, 32 * 32 :], atol=1e-3)


def test_the_second_look_stays_near_the_first(run, seen):
    for rgb, _, (face, *_) in seen[1]:
        theirs = alignment.as_points(face[4:14].reshape(5, 2))
        ours = landmarks.find_faces(Image.fromarray(rgb), run)
        assert min(np.abs(one.landmarks - theirs).mean() for one in ours) < 0.1 * face[2]
