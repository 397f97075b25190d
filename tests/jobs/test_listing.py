"""Listings as the database holds them, against plain dicts."""

import random

import pytest

from tensormachines.app.store.listing import Entry, HeldSamples, LazyListing, encode_listing


@pytest.mark.parametrize("count", [0, 1, 1024, 2500])
def test_any_part_of_two_listings_reads_as_the_dicts_do(count):
    rng, labels = random.Random(count), [None, 1, 1.0, True, "1", "ä\udc80"]

    def listing(size):
        return {
            sample: Entry(rng.choice(labels), rng.choice(labels), f"{rng.random()}", sample < 9)
            for sample in rng.sample(range(1, 4000), size)
        }

    in_use, held = listing(count), listing(2100)
    assert repr(LazyListing(encode_listing(in_use)).whole()) == repr(in_use)

    found, both = HeldSamples(encode_listing(in_use), encode_listing(held)), held | in_use
    assert found.ids.tolist() == sorted(both)
    some = rng.sample(list(both), 300)
    expected = [both[one] for one in some], [one in in_use for one in some]
    assert repr(found.entries(some)) == repr(expected)
    assert found.missing([2**70, *some, 0, -1, 4000]) == [2**70, 0, -1, 4000]
    truths = [one for one in sorted(both) if both[one].label is True]
    assert found.ids[found.are_of_class("true")].tolist() == truths
