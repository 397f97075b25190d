"""A model that is exported answers the same wherever it goes, and a bad export goes nowhere."""

import copy
import io
import json
import random
import shutil
import tracemalloc
import zipfile
from contextlib import closing

import numpy as np
import pytest
import zstandard

import tensormachines
from benchmarks.people import as_files, lfw
from tensormachines.app.errors import ConflictError
from tensormachines.app.exports import writing
from tensormachines.app.store import Store
from tensormachines.core.errors import InputError
from tests.jobs.drawings import room
from tests.jobs.helpers import add, album, change, png, post
from tests.jobs.make_store import STORES, ask, samples_as_shown
from tests.product.examples import PEOPLE, portrait
from tests.service import Service, npy_bytes
from tests.shared_data import shared_file, shared_networks

INPUTS = STORES / "format-1-inputs"
ASKED = json.loads((INPUTS / "expected.json").read_text())["answers"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A service on the models of the first release."""
    store = shutil.copytree(INPUTS / "store", tmp_path_factory.mktemp("released") / "store")
    with Service(store) as running:
        yield running


def export(service, name, **query):
    response = service.client.get(f"/models/{name}/export", params=query)
    assert response.status_code == 200, response.text
    return response.content


def bring(service, name, content, status=200):
    response = service.client.post(f"/models/{name}/import?wait=true", content=content)
    assert response.status_code == status, response.text
    return response.json()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezipped(files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def answers(service, name, files):
    response = post(service, f"/predict?model={name}", files)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def listed(service, name):
    samples = service.client.get(f"/models/{name}/samples").json()["samples"]
    return [(one["label"], one["source"], one["in_use"], one["suspect"]) for one in samples]


@pytest.mark.parametrize("name", ASKED)
def test_each_kind_of_model_answers_the_same(released, service, tmp_path, name):
    folder, moved = INPUTS / ASKED[name]["files"], f"moved-{name}"
    before = ask(released, name, folder)
    (path := tmp_path / "model.zip").write_bytes(export(released, name))
    assert tensormachines.load(path).predict(folder) == before

    bring(service, moved, export(released, name, samples=True))
    assert ask(service, moved, folder) == before
    assert listed(service, moved) == listed(released, name)
    # The samples have come whole if both services make the same of them.
    for one, own in ((released, name), (service, moved)):
        first = one.client.get(f"/models/{own}/samples").json()["samples"][0]["id"]
        change(one, "PATCH", f"{own}/samples/{first}", in_use=False)
    assert ask(service, moved, folder) == ask(released, name, folder)
    released.client.put(f"/models/{name}/current", json={"version": 1})


def test_each_released_machine_answers_the_same(start_service, tmp_path):
    service = start_service(shutil.copytree(STORES / "format-1/store", tmp_path / "store"))
    expected = json.loads((STORES / "format-1/expected.json").read_text())
    service.wait(expected["queued"])
    for name, asked in expected["answers"].items():
        (path := tmp_path / "model.zip").write_bytes(export(service, name))
        samples = np.array(expected["samples"][asked["samples"]])
        assert tensormachines.load(path).predict(samples) == service.predict(name, samples)


@pytest.mark.parametrize("kind", ["people", "person", "photo+gradients", "patches"])
def test_models_of_networks_answer_the_same(networks_service, tmp_path, monkeypatch, kind):
    service, name = networks_service, kind.replace("+", "-")
    shared_file("photos/lfw_people.zip")
    albums = dict(zip("abc", lfw(part="development").values(), strict=False))
    some = "a" if kind in ("person", "patches") else "ab"
    files = as_files({who: albums[who][:3] for who in some})
    features = {"people": "face", "person": "face", "patches": "photo"}.get(kind, kind)
    trained = post(service, "/train?wait=true", files, name=name, features=features, crop="auto")
    if "network" in trained.json().get("detail", ""):
        pytest.skip(trained.json()["detail"])
    assert trained.json()["report"]["params"]["features"] == features
    asked = as_files({who: albums[who][3:4] for who in "ac"})
    before = answers(service, name, asked)

    bring(service, f"{name}-moved", content := export(service, name))
    assert answers(service, f"{name}-moved", asked) == before
    assert b".jpg" not in unzipped(content)["manifest.json"]
    monkeypatch.setenv("TENSORMACHINES_NETWORKS", str(shared_networks()))
    (path := tmp_path / "model.zip").write_bytes(content)
    loaded = tensormachines.load(path).predict([photo for _, photo in asked])
    assert [one["anomaly_score"] for one in loaded] == pytest.approx(
        [one["anomaly_score"] for one in before], abs=1e-4
    )
    check_tampering(content, [asked[0][1]], path, count=12)


@pytest.fixture(scope="module")
def networks_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("store"), networks=shared_networks()) as running:
        yield running


def test_samples_and_their_names_go_only_when_asked_for(service):
    shots = [(who, at) for who in PEOPLE for at in range(8)]
    files = [(f"{who}/{at}.png", png(np.asarray(portrait(who, at)))) for who, at in shots]
    files.append(("bob/secret-a.png", png(np.asarray(portrait("ann", 9)))))
    report = service.train(
        "discreet", [*files, ("ann/secret-b.png", files[0][1][:99])], skip_damaged=True
    )
    assert "secret-a" in str(report["report"]["suspects"]) and "secret-b" in str(report)
    add(service, "discreet", [("eve/secret-c.png", files[0][1])])
    for version in (1, 2):
        plain = unzipped(export(service, f"discreet:{version}"))
        assert b"secret" not in b"".join(plain.values()) and b".png" not in plain["manifest.json"]
        assert all(name == "manifest.json" or name.startswith("arrays/") for name in plain)

    bring(service, "bare", rezipped(plain))
    assert answers(service, "bare", files) == answers(service, "discreet", files)
    assert post(service, "/models/bare/samples?wait=true", album("kim")).status_code == 409
    assert service.client.get("/models/bare/export?samples=true").status_code == 409


def test_a_model_that_came_with_its_samples_can_grow(service):
    photos = {who: [png(room([who], shot)) for shot in range(3)] for who in ("ann", "bob", "eve")}
    files = [(f"{who}/{at}.png", one) for who in photos for at, one in enumerate(photos[who])]
    service.train("home", files[:6], features="gradients", crop="none")
    change(service, "PATCH", "home/samples/2", in_use=False)
    content = export(service, "home", samples=True)
    assert post(service, "/models/away/import", [("home.zip", content)]).status_code == 202
    for name in ("home", "away"):
        assert add(service, name, files[5:])["samples"] == {"added": 3, "already_held": 1}
    assert listed(service, "away") == listed(service, "home")
    assert answers(service, "away", files) == answers(service, "home", files)
    pictures = (service.client.get(f"/models/{one}/samples/2/picture") for one in ("home", "away"))
    assert len({picture.content for picture in pictures}) == 1

    # Coming home, it takes the samples that are there, and those that it lacks stay listed.
    assert bring(service, "home", content)["samples"] == {"already_held": 6}
    assert [in_use for _, _, in_use, _ in listed(service, "home")].count(False) == 4


def test_photos_travel_as_they_are_stored_and_are_checked(service):
    photo = room(["ann"], 0)
    pictures = [photo, photo[:99, :99], photo[..., 0].astype(np.uint16) * 250, photo[::-1]]
    files = [(f"{'ab'[at % 2]}/{at}.png", png(one)) for at, one in enumerate(pictures)]
    service.train("mixed", files, features="raw", crop="none")
    members = unzipped(content := export(service, "mixed", samples=True))
    bring(service, "mixed-too", content)
    assert samples_as_shown(service, "mixed-too") == samples_as_shown(service, "mixed")

    table = json.loads(members["samples/1.json"])  # read as the manual describes it
    unpacked = zstandard.decompress(members["samples/1.zst"][: table["lengths"][0]])
    end = 4 + int.from_bytes(unpacked[:4], "little")
    [(kind, shape)] = json.loads(unpacked[4:end])
    assert np.array_equal(np.ndarray(shape, kind, unpacked, end).cumsum(0, np.uint8), photo)

    def frame(kind, shape, size=2**16):
        header = json.dumps([[kind, shape]]).encode()
        return zstandard.compress(len(header).to_bytes(4, "little") + header + bytes(size))

    def altered(first):
        lengths = [len(first), *table["lengths"][1:]]
        return members | {
            "samples/1.json": json.dumps(table | {"lengths": lengths}),
            "samples/1.zst": first + members["samples/1.zst"][table["lengths"][0] :],
        }

    bring(service, "sound", rezipped(altered(frame("|u1", [200, 200]))))
    frames = [frame(kind, [200, 20]) for kind in ("O", "<f8", "<U1", "x" * 200)]
    frames += [frame("|u1", shape) for shape in ([2000, 9], [900, 900], [0, 200], [9, 9, 9], [])]
    frames += [frame("|u1", [200, 200], 2**26), frame("|u1", [200, 200])[:-3], b"junk", b""]
    for wrong in [*map(altered, frames), members | {"samples/1.zst": frames[0]}]:
        assert "altered" in bring(service, "unsound", rezipped(wrong), 422)["detail"]


def test_an_export_breaks_off_rather_than_lack_a_sample_that_is_erased_meanwhile(service):
    rng = np.random.default_rng(0)
    noise = [png(rng.integers(256, size=(500, 500, 3), dtype=np.uint8)) for _ in range(6)]
    files = [(f"{'ab'[at % 2]}/{at}.png", one) for at, one in enumerate(noise)]
    service.train("busy", files[:4], features="raw", crop="none")
    add(service, "busy", files[4:])
    store = Store(service.store)
    with closing(store.database):
        pieces = writing.export(store, "busy", with_samples=True).pieces
        assert len(next(pieces)) <= 2**20
        change(service, "DELETE", "busy/samples/6")
        with pytest.raises(ConflictError, match="erased during"):
            list(pieces)


def test_a_kept_threshold_goes_along_and_no_other_takes_its_place(service, tmp_path):
    service.train("strict", album("ann", "bob", "eve"))
    plain = export(service, "strict")
    kept = service.client.put("/models/strict/threshold", json={"false_alarm_rate": 0.4}).json()
    (path := tmp_path / "strict.zip").write_bytes(export(service, "strict"))
    assert tensormachines.load(path).threshold == kept["threshold"] != kept["trained_threshold"]
    bring(service, "strict-too", path.read_bytes())
    shown = service.client.get("/models/strict-too/threshold").json()
    assert shown == kept | {"model": "strict-too"}
    bring(service, "strict-too", plain)
    assert service.client.get("/models/strict-too/threshold").json()["kept"] is None


def test_bad_files_are_refused_whether_or_not_the_job_is_awaited(released, service):
    good = export(released, "kernel", samples=True)
    files = unzipped(good)
    manifest = json.loads(files["manifest.json"])
    np.save(pickled := io.BytesIO(), np.array([print], object))
    huge = npy_bytes(np.zeros(1)).replace(b"(1,), }" + b" " * 9, b"(9999999999,), }")
    flipped = bytearray(good)
    flipped[good.index(files["arrays/1.npy"]) + 130] ^= 1
    for content, cause in [
        (good[: len(good) // 2], "cut short"),
        (b'{"kind": "tensormachines model"}', "not a zip"),
        (rezipped(dict(album("ann"))), "POST /train"),
        (bytes(flipped), "CRC"),
        (rezipped(files | {"manifest.json": json.dumps(manifest | {"format": 99})}), "upgrade"),
        (rezipped(files | {"manifest.json": b"[" * 100_000}), "damaged"),
        (rezipped(files | {"arrays/1.npy": pickled.getvalue()}), "never unpickled"),
        (rezipped(files | {"arrays/1.npy": npy_bytes(np.array([np.nan]))}), "NaN"),
        (rezipped(files | {"arrays/1.npy": huge}), "cut short"),
    ]:
        for query in ("", "?wait=true"):
            response = service.client.post(f"/models/refused/import{query}", content=content)
            assert (response.status_code, cause in response.text) == (422, True), response.text
    wrong = rezipped(files | {"samples/1.npy": npy_bytes(np.zeros((2, 3)))})
    assert "samples/1.npy" in bring(service, "refused", wrong, 422)["detail"]
    assert service.client.get("/models/refused").status_code == 404
    repacked = {f"kernel-v1/{name}": content for name, content in files.items()}
    bring(service, "repacked", rezipped(repacked, zipfile.ZIP_DEFLATED))


def places(tree, path=()):
    """Of every value in a manifest, but for the long lists of a report."""
    yield path
    if isinstance(tree, dict | list) and path[-1:] not in (("tried",), ("validation",)):
        for key in tree if isinstance(tree, dict) else range(min(2, len(tree))):
            yield from places(tree[key], (*path, key))


def tampered(files, rng):
    """With one value of the manifest, or one array, made wrong."""
    if rng.random() < 0.3:
        name = rng.choice([name for name in files if name.startswith("arrays/")])
        array = np.load(io.BytesIO(files[name]))
        others = [array[1:], array[..., :1], array[..., None], array.T, array.ravel()[:1].sum()]
        others += [array * 0, array.astype(bool), array.astype(int), np.concatenate([array] * 2)]
        return files | {name: npy_bytes(other := rng.choice(others))}, (name, other.shape)
    manifest = json.loads(files["manifest.json"])
    *path, key = rng.choice([*places(manifest)][1:])
    parent = manifest
    for step in path:
        parent = parent[step]
    odd = [None, True, -1, 0, 1, 3000, 10**9, 1e300, 0.5, "x", [], {}, [[1]], {"$float": "nan"}]
    odd += [{"$tuple": [30_000, 30_000]}, {"$tuple": []}, copy.deepcopy(parent), ...]
    parent[key] = value = rng.choice(odd)
    if value is ...:
        del parent[key]
    return files | {"manifest.json": json.dumps(manifest)}, (*path, key, str(value)[:40])


def check_tampering(content, inputs, path, count, seed=0):
    """A model is refused at once, or else it answers or blames the input, in little memory."""
    files, rng, refused = unzipped(content), random.Random(seed), 0
    for _ in range(count):
        changed, what = tampered(files, rng)
        path.write_bytes(rezipped(changed))
        tracemalloc.start()
        try:
            refused += 1
            model = tensormachines.load(path)
            refused -= 1
            model.predict(inputs)
            model.explain(inputs[0])
        except InputError:
            pass
        except Exception as error:
            raise AssertionError(what) from error
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < 2**29, what
    assert refused > count // 4


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", sorted(ASKED.keys() - {"cropped", "whole"}))
def test_a_tampered_model_is_refused_or_still_answers(released, tmp_path, name):
    inputs = sorted((INPUTS / ASKED[name]["files"]).iterdir())
    check_tampering(export(released, name), inputs, tmp_path / "model.zip", count=40)
