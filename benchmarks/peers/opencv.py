"""The peer for faces: OpenCV's YuNet and SFace. It imports nothing else, since it is weighed."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np

FILES = ("face_detection_yunet_2023mar.onnx", "face_recognition_sface_2021dec.onnx")


def off_centre(box, size):
    return np.linalg.norm(np.add(box[:2], np.divide(box[2:4], 2)) - np.divide(size, 2))


class OpenCV:
    """FaceDetectorYN and FaceRecognizerSF, naming the nearest photo past the published threshold.

    The detector's own threshold is lowered from 0.9, at which it would miss more faces.
    """

    THRESHOLD = 0.363

    def __init__(self, networks):
        detector, recogniser = (str(Path(networks, file)) for file in FILES)
        self.detector = cv2.FaceDetectorYN.create(detector, "", (640, 480), 0.8)
        self.recogniser = cv2.FaceRecognizerSF.create(recogniser, "")

    def faces(self, photo):
        """The picture as BGR, and a row for each face: its box, landmarks and score."""
        picture = cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR)
        self.detector.setInputSize(picture.shape[1::-1])
        faces = self.detector.detect(picture)[1]
        return picture, [] if faces is None else list(faces)

    def embed(self, picture, face):
        embedding = self.recogniser.feature(self.recogniser.alignCrop(picture, face))[0]
        return embedding / np.linalg.norm(embedding)

    def embed_all(self, photo):
        picture, faces = self.faces(photo)
        return [self.embed(picture, face) for face in faces]

    def embed_middle(self, photo):
        picture, faces = self.faces(photo)
        if not faces:
            return np.zeros(128, np.float32)
        return self.embed(picture, min(faces, key=lambda f: off_centre(f, picture.shape[1::-1])))


@cache
def _pipeline(core):
    return OpenCV(os.environ["TENSORMACHINES_NETWORKS"])


def learn(photos, labels, cores):
    """A pipeline on each core."""

    def embed_share(core):
        return list(map(_pipeline(core).embed_middle, photos[core::cores]))

    cv2.setNumThreads(1)
    with ThreadPoolExecutor(cores) as pool:
        embeddings = np.concatenate(list(pool.map(embed_share, range(cores))))
    cv2.setNumThreads(cores)
    return embeddings, [label for core in range(cores) for label in labels[core::cores]]


def answer(model, photo):
    embeddings, labels = model
    cosines = [embeddings @ face for face in _pipeline(0).embed_all(photo)]
    return [labels[one.argmax()] if one.max() > OpenCV.THRESHOLD else None for one in cosines]
