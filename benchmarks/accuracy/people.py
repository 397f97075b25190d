"""Naming people and refusing strangers, over the real service and beside OpenCV.

Missed: a known person's photo gets no name or a wrong one. Named: a stranger's photo gets a name.
"""

from functools import cache, partial

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy import paper
from benchmarks.peers.opencv import OpenCV
from benchmarks.people import albums_of, answers, as_files, in_webcam_frame, lfw

ENROLLED = 3
MACHINES = ("lls-tstm", "nls-tstm", "tstm", "stm")
PAIRS = 100  # of each kind, for each split


@cache
def _peer():
    return cache(OpenCV(datasets.NETWORKS).embed_middle)


def _split(albums, rng, count):
    """The photos to enrol, by person, and the other photos with their people."""
    shuffled = {who: [own[at] for at in rng.permutation(len(own))] for who, own in albums.items()}
    rest = [(photo, who) for who, own in shuffled.items() for photo in own[count:]]
    return {who: own[:count] for who, own in shuffled.items()}, *zip(*rest, strict=True)


def _ours(service, enrolled, photos, **options):
    service.train("people", as_files(enrolled), **options)
    found = answers(service, "people", photos)
    if len(enrolled) > 1:
        return [answer["label"] for answer in found]
    return [next(iter(enrolled)) if one["is_anomaly"] is False else None for one in found]


def _theirs(enrolled, photos):
    people = [who for who, own in enrolled.items() for _ in own]
    known = np.array([_peer()(photo) for own in enrolled.values() for photo in own])
    cosines = np.array([_peer()(photo) for photo in photos]) @ known.T
    return [people[row.argmax()] if row.max() >= OpenCV.THRESHOLD else None for row in cosines]


def _errors(name, draw, seeds, count=ENROLLED, degrees=None):
    """Missed and named, in percent. draw: from a generator to a team's albums and strangers."""
    missed, named = [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        team, strangers = draw(rng)
        enrolled, photos, people = _split(team, rng, count)
        photos = [*photos, *strangers]
        if degrees is not None:
            photos = [in_webcam_frame(photo, rng, degrees) for photo in photos]
        names = name(enrolled, photos)
        missed += [given != who for given, who in zip(names, people, strict=False)]
        named += [given is not None for given in names[len(people) :]]
    return 100 * np.mean(missed), 100 * np.mean(named or 0)


def _strangers(part):
    return [photo for (photo,) in lfw("strangers", part).values()]


def _team(albums, size, rng):
    return {who: albums[who] for who in rng.choice(list(albums), size, replace=False).tolist()}


def _held_out(size, rng):
    return _team(lfw("people", "held out"), size, rng), _strangers("held out")


def _look_alikes(size, rng):
    """The team, and the fifth of the strangers, that are most like one other stranger."""
    albums, strangers = lfw("people", "held out"), _strangers("held out")
    anchor = _peer()(strangers.pop(rng.integers(len(strangers))))

    def unlikeness(photos):
        return -np.mean([_peer()(photo) @ anchor for photo in photos])

    team = sorted(albums, key=lambda who: unlikeness(albums[who]))[:size]
    strangers.sort(key=lambda photo: unlikeness([photo]))
    return {who: albums[who] for who in team}, strangers[: len(strangers) // 5]


def _one_laboratory(size, rng):
    albums = albums_of(*datasets.orl())
    team = _team(albums, size, rng)
    return team, [photo for who in albums.keys() - team.keys() for photo in albums[who]]


def _everyone(rng):
    return lfw(), _strangers("all")


def _cell(errors):
    return "{:.1f} / {:.1f}".format(*errors)


def rows(service, seeds):
    yield "People, missed / named in %", "Ours", "OpenCV"
    hundred = lfw() | albums_of(*datasets.orl())
    cases = [
        *((f"{size}, held out", partial(_held_out, size), {}) for size in (1, 3, 20, 30)),
        ("30, held out, one photo each", partial(_held_out, 30), {"count": 1}),
        ("20, held out, tilted 25° in a webcam frame", partial(_held_out, 20), {"degrees": 25}),
        *(
            (f"{size} among look-alikes, held out", partial(_look_alikes, size), {})
            for size in (1, 3)
        ),
        *(
            (f"{size} of ORL, the rest strangers", partial(_one_laboratory, size), {})
            for size in (3, 20)
        ),
        ("60, all of LFW", _everyone, {}),
        ("100, LFW and ORL", lambda rng: (hundred, _strangers("all")), {}),
    ]
    for title, draw, how in cases:
        contenders = partial(_ours, service), _theirs
        yield title, *(_cell(_errors(name, draw, seeds, **how)) for name in contenders)


def machine_rows(service, seeds):
    yield "Machine", "People", "Missed / named, %"
    for size, machines in ((30, MACHINES), (1, ("ocstm",))):
        for machine in ("auto", *machines):
            name = partial(_ours, service, algorithm=machine)
            yield machine, str(size), _cell(_errors(name, partial(_held_out, size), seeds))


def laboratory_rows(service, seeds):
    """A null label counts as an error."""
    yield "Set", "Machine", "Accuracy, %", "Paper"
    sets = {"ORL": albums_of(*datasets.orl()), "Yale": albums_of(*datasets.yale())}
    for title, albums in sets.items():
        missed = _errors(partial(_ours, service), lambda rng, a=albums: (a, []), seeds, 5)[0]
        yield f"{title}, 5 pictures a person", "auto", f"{100 - missed:.1f}", ""
    pairs = range(seeds[0], seeds[0] + 4 * len(seeds))
    for title, albums in sets.items():
        for machine, published in paper.PUBLISHED[title].items():
            name = partial(_ours, service, algorithm=machine.replace("defaults", "auto"))
            ours = [
                100 - _errors(name, lambda rng, a=albums: (_team(a, 2, rng), []), pairs, count)[0]
                for count in paper.PICTURES
            ]
            cells = (" / ".join(f"{one:.1f}" for one in row) for row in (ours, published))
            yield f"{title}, pairs from 1 / 5 / 9 pictures", machine, *cells


def _pairs(rng):
    albums, strangers = list(lfw("people", "held out").values()), _strangers("held out")
    for _ in range(PAIRS):
        album = albums[rng.integers(len(albums))]
        for photos, same in ((album, True), (strangers, False)):
            yield [photos[at] for at in rng.choice(len(photos), 2, replace=False)], same


def verify_rows(service, seeds):
    yield "Held-out LFW pairs", "Ours, %", "OpenCV, %"
    peer, right = OpenCV(datasets.NETWORKS), []

    @cache
    def largest(photo):
        picture, faces = peer.faces(photo)
        return peer.embed(picture, max(faces, key=lambda face: face[2] * face[3]))

    for photos, same in (pair for seed in seeds for pair in _pairs(np.random.default_rng(seed))):
        files = [("files", ("photo.jpg", photo)) for photo in photos]
        ours = service.client.post("/verify", files=files).json().get("same")
        theirs = largest(photos[0]) @ largest(photos[1]) >= OpenCV.THRESHOLD
        right.append((ours == same, theirs == same))
    yield (
        f"{len(right)}, half of one person",
        *(f"{100 * one:.2f}" for one in np.mean(right, axis=0)),
    )
