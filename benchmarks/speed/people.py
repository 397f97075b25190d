"""Face models over HTTP beside OpenCV's pipeline in process, and with thousands of people."""

import statistics
import tempfile
import time

import cv2
import numpy as np
from PIL import Image

from benchmarks.datasets import NETWORKS
from benchmarks.peers.opencv import OpenCV
from benchmarks.people import as_files, in_webcam_frame, lfw, opened, saved
from benchmarks.speed.measure import Figure, Row, in_own_process, wait_until_idle
from benchmarks.speed.servers import seconds_a_photo, timed
from tensormachines.app.resources import cpu_quota
from tensormachines.core.compute import Compute
from tensormachines.core.faces import aligned, identities
from tensormachines.core.options import Options
from tensormachines.core.originals import Original
from tensormachines.core.samples import Samples
from tensormachines.core.training.face_sets import Cropping
from tensormachines.core.training.train import train
from tests.service import Service

ROUNDS, PHOTOS, BATCH, NEWCOMERS = 3, 192, 32, 7


def in_opencv(peers, photos, in_turn):
    """The better of OpenCV's own threads, and a pipeline a core unless photos come in turn."""
    results = []
    for own_threads, some in ((1, peers[:1] if in_turn else peers), (len(peers), peers[:1])):
        cv2.setNumThreads(own_threads)
        shares = [(peer, photos[at :: len(some)]) for at, peer in enumerate(some)]
        seconds = timed(lambda job: list(map(job[0].embed_all, job[1])), shares, len(some))
        results.append(seconds / len(photos))
    return np.min(results, axis=0)


def _group_photo(photos):
    """12 megapixels, with twenty faces."""
    picture = Image.new("RGB", (4032, 3024), "grey")
    for at, photo in enumerate(photos[:20]):
        picture.paste(opened(photo), (200 + at % 5 * 750, 200 + at // 5 * 700))
    return saved(picture)


def _portrait(photo):
    """12 megapixels, with a sensor's noise."""
    levels = np.asarray(opened(photo).resize((3024, 4032), box=(31, 0, 219, 250)))
    noise = np.random.default_rng(0).integers(-6, 7, levels.shape, np.int16)
    return saved((levels + noise).clip(0, 255).astype(np.uint8))


def _answering(service, peers):
    rng = np.random.default_rng(0)
    photos = [photo for album in lfw().values() for photo in album[3:7]][:PHOTOS]
    frames = [in_webcam_frame(photo, rng) for photo in photos]
    for title, some, batch, clients in (
        ("an LFW photo, one client", photos[::2], 1, 1),
        (f"an LFW photo, {BATCH} a request, one client", photos, BATCH, 1),
        ("an LFW photo, four clients", photos, 1, 4),
        ("a 640x480 frame, one client", frames[::2], 1, 1),
        ("a 640x480 frame, four clients", frames, 1, 4),
        ("a 12-megapixel portrait, one client", list(map(_portrait, photos[::64])), 1, 1),
        ("a 12-megapixel photo of 20, one client", [_group_photo(photos)] * 3, 1, 1),
    ):
        seconds_a_photo(service, "team", some[: 2 * clients * batch], batch, clients)
        rounds = [
            (
                seconds_a_photo(service, "team", some, batch, clients),
                in_opencv(peers, some, in_turn=batch == clients == 1),
            )
            for _ in range(ROUNDS)
        ]
        ours, theirs = np.median(rounds, axis=0)
        yield Row(f"Naming {title}", Figure(ours[0]), "OpenCV", Figure(theirs[0]), 1.5)


def _enrolling(service, peer, newcomers):
    cv2.setNumThreads(cpu_quota())
    seconds = []
    for person, photos in newcomers.items():
        files = [("files", file) for file in as_files({person: photos})]
        wait_until_idle(service.process.pid)
        started = time.perf_counter()
        service.client.post(
            "/models/team/samples?wait=true", files=files, data={"labels": person}
        ).raise_for_status()
        seconds.append((time.perf_counter() - started, timed(peer.embed_all, photos, 1)[0]))
    ours, theirs = map(statistics.median, zip(*seconds, strict=True))
    return Row("Enrolling one more of 60", Figure(ours), "OpenCV, embedding", Figure(theirs), 1 / 5)


def rows():
    albums = [(person, photos[:3]) for person, photos in lfw().items()]
    peers = [OpenCV(NETWORKS) for _ in range(cpu_quota())]
    with tempfile.TemporaryDirectory() as store, Service(store, networks=NETWORKS) as service:
        service.train("team", as_files(dict(albums[NEWCOMERS:])))
        yield _enrolling(service, peers[0], dict(albums[:NEWCOMERS]))
        yield from _answering(service, peers)


def made_up_people(count, rng):
    """Directions (person, entry) whose photos are as alike as those of real people."""
    common = np.full(aligned.EMBEDDING_SIZE, 0.42 / aligned.EMBEDDING_SIZE**0.5)
    return identities.unit(common + identities.unit(rng.standard_normal((count, len(common)))))


def made_up_photos(people, rng):
    """A photo of each, as its face would be found and embedded."""
    noise = 0.7 * identities.unit(rng.standard_normal(people.shape))
    embeddings = identities.unit(people + noise).astype(np.float32)
    frames = rng.integers(256, size=(len(people), *[aligned.FRAME_SIDE] * 2, 3), dtype=np.uint8)
    box, pose = np.array([[0.0, 0, 1, 1]]), np.array([[1.0, 0, 0, 0]])
    originals = [
        Original(
            (250, 250),
            None,
            {
                aligned.EmbeddingSearch(False).key: (box, pose, embedding[None], frame[None]),
                aligned.FaceEmbedding.key: (embedding,),
            },
        )
        for embedding, frame in zip(embeddings, frames, strict=True)
    ]
    return Samples(list(frames), pictures=True, originals=originals)


def train_made_up(photos, labels, **options):
    def unused(name, values):  # Training makes sure that the networks answer, on a blank picture.
        return [
            np.zeros((1, aligned.EMBEDDING_SIZE)) if name == aligned.NETWORK else np.empty((16, 0))
        ]

    options, compute = Options(features="face", **options), Compute(networks=unused)
    return train(photos, labels, options, cropping=Cropping("auto"), compute=compute)


def _thousands(count):
    rng = np.random.default_rng(0)
    people, labels = made_up_people(count, rng), np.arange(3 * count) % count
    photos, others = made_up_photos(people[labels], rng), made_up_photos(people[:300], rng)
    started = time.perf_counter()
    model = train_made_up(photos, labels.tolist())
    trained = time.perf_counter()
    found = [model.predict(others.take([at])) for at in range(len(others))]
    right = [one.class_index[0] == at and not one.is_anomaly[0] for at, one in enumerate(found)]
    return trained - started, (time.perf_counter() - trained) / len(found), np.mean(right)


def scaling_rows():
    for count in (500, 5000):
        (training, answering, accuracy), memory = in_own_process(_thousands, count)
        yield Row(f"Fitting {count:,} made-up people", Figure(training, accuracy, memory))
        yield Row(f"Naming an embedding among {count:,}", Figure(answering))
