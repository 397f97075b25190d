"""Who is who among embeddings (face, entry) of unit length, and how alike strangers are."""

import numpy as np
from scipy.special import ndtri

from tensormachines.core.samples import Array, members_of

# Cosines. Two photos of one person have about 0.67 ± 0.1, and of two people 0.10 ± 0.087.
SAME_PERSON = 0.4
OTHER_PERSON = 0.25
ONE_PERSON_TWICE = 0.55  # between two centres, which are more alike than single photos
SECOND_PHOTO_MEAN, SECOND_PHOTO_SPREAD = 0.67, 0.1
STRANGER_MEAN, STRANGER_SPREAD = 0.12, 0.09  # to a centre, rounded up
# Until a team shows otherwise, it and its visitors are taken to be look-alikes. The assumption
# weighs as much as so many pairs of people.
LOOK_ALIKE_MEAN, LOOK_ALIKE_PAIRS = 0.2, 6
# Whatever the team, a visitor may be of one age and origin with so many of its people.
CIRCLE, CIRCLE_MEAN = 10, 0.16
SPREAD_PAIRS = 100
MOST_COMPARED = 1000
COHERENT_SHARE = 0.6


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12))


def likeness_to_rest(embeddings: Array) -> Array:
    """Each face's cosine to the mean of the others."""
    return np.asarray(np.vecdot(embeddings, unit(embeddings.sum(axis=0) - embeddings)))


def is_one_person(embeddings: Array) -> bool:
    """Whether most faces match most others. A mean would not do: it resembles all its parts."""
    some = embeddings[:: -(-len(embeddings) // 50)]
    matches = (some @ some.T > (SAME_PERSON + OTHER_PERSON) / 2).sum(axis=1)
    return bool(np.mean(matches > len(some) / 2) >= COHERENT_SHARE)


def people_among(embeddings: Array) -> Array:
    """(face,) codes: each face joins the person whom it is most like, or starts a new one."""
    sums, centres = np.zeros_like(embeddings), np.zeros_like(embeddings)
    codes, count = np.empty(len(embeddings), int), 0
    for at, embedding in enumerate(embeddings):
        cosines = centres[: count + 1] @ embedding
        person = codes[at] = cosines.argmax() if cosines.max() > SAME_PERSON else count
        count = max(count, person + 1)
        sums[person] += embedding
        centres[person] = unit(sums[person])
    return codes


def people_of(embeddings: Array, classes: Array) -> Array:
    """(face,) codes that ascend with the classes; -1 for a stray face in one person's class."""
    people, count = np.empty(len(classes), int), 0
    for members in members_of(classes):
        own = embeddings[members]
        if len(own) > 1 and not is_one_person(own):
            people[members] = count + people_among(own)
        else:
            stray = likeness_to_rest(own) < OTHER_PERSON if len(own) > 2 else False
            people[members] = np.where(stray, -1, count)
        count = people[members].max() + 1
    return people


def are_people(embeddings: Array, classes: Array) -> bool:
    """Whether the classes are people: most hold one person, whom no other class holds.

    A lone class may also be a few people, each with several photos.
    """
    groups = [embeddings[members] for members in members_of(classes)]
    if len(groups) == 1:
        sizes = np.bincount(codes := people_among(embeddings))
        return is_one_person(embeddings) or bool(np.mean(sizes[codes] > 1) >= COHERENT_SHARE)
    centres = unit(np.array([group.mean(axis=0) for group in groups]))
    rivals = (centres @ centres.T - 2 * np.eye(len(centres))).max(axis=1)
    coherent = [is_one_person(group) for group in groups if len(group) > 1] or [True]
    return bool(min(np.mean(coherent), np.mean(rivals < ONE_PERSON_TWICE)) >= COHERENT_SHARE)


def stranger_cosines(centres: Array, rates: Array) -> Array:
    """For each rate, the cosine that so many strangers reach with at least one of these people.

    A stranger's cosine to one person is close to normal. The people's cosines to each other say
    whether they are more alike than people at large.
    """
    some = centres[:: -(-len(centres) // MOST_COMPARED)]
    pairs = (some @ some.T)[np.triu_indices(len(some), 1)].astype(np.float64)
    pairs = pairs[pairs < ONE_PERSON_TWICE]
    mean = (pairs.sum() + LOOK_ALIKE_PAIRS * LOOK_ALIKE_MEAN) / (len(pairs) + LOOK_ALIKE_PAIRS)
    spread = STRANGER_SPREAD
    if len(pairs):
        # From the upper tail, which look-alikes within a mixed team fatten.
        seen = (np.quantile(pairs, 0.99) - pairs.mean()) / ndtri(0.99)
        spread += max(0, seen - spread) * len(pairs) / (len(pairs) + SPREAD_PAIRS)
    at_large = max(mean, STRANGER_MEAN) + spread * _highest_of(len(centres), rates)
    nearby = CIRCLE_MEAN + STRANGER_SPREAD * _highest_of(min(len(centres), CIRCLE), rates)
    return np.asarray(np.maximum(at_large, nearby))


def _highest_of(count: int, rates: Array) -> Array:
    """What the highest of so many standard normal values exceeds at each rate."""
    return np.asarray(-ndtri(-np.expm1(np.log1p(-rates) / count)))


def second_photos(centres: Array, seed: int) -> Array:
    """Made-up embeddings, each as far from its centre as another photo of a person tends to be."""
    rng = np.random.default_rng(seed)
    cosines = rng.normal(SECOND_PHOTO_MEAN, SECOND_PHOTO_SPREAD, (len(centres), 1)).clip(0, 0.95)
    noise = rng.standard_normal(centres.shape)
    across = unit(noise - np.vecdot(noise, centres)[:, None] * centres)
    return np.asarray(cosines * centres + np.sqrt(1 - cosines**2) * across, np.float32)
