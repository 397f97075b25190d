"""Trying a model, reading its report and choosing its threshold."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.console.driver import PHONE
from tests.product.examples import portrait, train_on_photos, write_portraits


def test_a_batch_with_a_broken_file_and_a_lost_heat_map(console, service, folder):
    page = console.page
    train_on_photos(service, folder, "console-batch")
    files = write_portraits(folder / "batch", "bob", range(100, 170))
    awkward, broken = folder / "batch/=it's; $HOME, <i>x.png", folder / "batch/broken.png"
    Image.fromarray(np.eye(56, 46, dtype=np.uint8) * 255).save(awkward)
    broken.write_bytes(files[0].read_bytes()[:90])
    console.open("console-batch")
    page.route("**/explain?*", lambda route: route.abort(), times=1)
    console.choose("Choose photos", [*files, awkward, broken])

    expect(console.answers).to_have_count(71)
    expect(page.locator(".results")).to_contain_text(
        re.compile(r"71 answers: bob\s\(\d+\), Unknown")
    )
    expect(page.get_by_role("row", name="broken.png")).to_be_visible()
    expect(console.answers.first.get_by_role("img")).to_be_visible()
    console.press("Try again")
    expect(page.get_by_alt_text("Heat map")).to_be_visible()
    answer = json.loads(console.run_command(folder / "batch"))
    assert answer["predictions"][-1]["source"] == awkward.name

    console.press(awkward.name)
    expect(console.verdict).to_contain_text("Unknown")
    detail = page.locator(".answer")
    expect(detail).to_contain_text(f"over the threshold {answer['threshold']:.3g}")
    expect(detail).not_to_contain_text("%")
    expect(page.locator("main i")).to_have_count(0)

    with console.download("Download CSV").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["label"]) == (71, "bob")
    assert not rows[-1]["source"].startswith("=")


def test_pictures_that_a_browser_cannot_open(console, service, folder):
    """PGM files, and more pictures in an archive than one page of the table holds."""
    service.train("console-orl", [("orl.zip", (folder / "orl.zip").read_bytes())])
    write_portraits(folder / "many", "s2", range(300), "pgm")
    shutil.make_archive(folder / "many", "zip", folder / "many")
    console.open("console-orl")
    for files in (folder / "s7/1.pgm", folder / "many.zip"):
        console.choose("Choose photos", files)
        expect(console.verdict).to_contain_text("s7" if files.suffix == ".pgm" else "s2")
        expect(console.page.get_by_alt_text("Heat map")).to_have_js_property("naturalWidth", 46)
    console.answers.last.scroll_into_view_if_needed()
    expect(console.answers).to_have_count(300)
    console.answers.last.scroll_into_view_if_needed()
    expect(console.answers.last.get_by_role("img")).to_be_visible()


def test_a_table_is_shown_by_its_columns(console, tmp_path):
    page, rng = console.page, np.random.default_rng(0)
    rows = [
        f"{row + 1},{['no', 'yes'][row % 2]},{rng.choice(['north', 'south'])},"
        f"{20.5 + 30 * (row % 2) + rng.integers(9)},{rng.normal():.3f}"
        for row in range(60)
    ]
    rows[0] = rows[0].replace("no", "yes", 1)
    (tmp_path / "ship.csv").write_text("\n".join(["Id,Saved,Port,Fare,Luck", *rows]))
    console.open()
    console.choose("Choose files", tmp_path / "ship.csv")
    console.field("Label column", console.alert).select_option("Saved")
    console.expect_plain_words()
    console.press("Continue")
    expect(page.locator(".preview")).to_contain_text("60 rows in 2 classes")
    console.field("Name").fill("console-table")
    console.press("Start training")
    console.expect_title("console-table v1")
    expect(console.region("What it responds to").locator(".bars span").first).to_have_text("Fare")
    expect(console.region("What it responds to")).to_contain_text("Port: north")

    console.choose("Choose a table", tmp_path / "ship.csv")
    fare = rows[0].split(",")[3]
    expect(console.answers.first).to_contain_text(f"Fare: {fare}")
    expect(page.locator(".shown .bars span").first).to_have_text("Fare")
    console.follow("Samples")
    expect(console.region("Suspects").get_by_role("cell", name=fare, exact=True)).to_be_visible()
    expect(page.locator("main img, main canvas")).to_have_count(0)


@pytest.mark.parametrize(("shape", "classes"), [((3, 5), 3), ((420, 2, 3, 4), 210)])
def test_models_of_arrays(console, service, tmp_path, shape, classes):
    """One vector a class, and tensors in too many classes for a matrix."""
    labels = np.arange(shape[0]) % classes
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(classes, *shape[1:]))[labels] + rng.normal(0, 0.1, shape)
    np.save(tmp_path / "two.npy", samples[:2])
    console.open(service.train(f"console-{shape[0]}", samples, labels)["model"])
    console.choose("Choose a table" if len(shape) == 2 else "Choose photos", tmp_path / "two.npy")
    expect(console.answers).to_have_count(2)
    expect(console.page.locator(".shown")).to_contain_text(re.compile("What (drove it|is odd)"))
    expect(console.region("What it responds to").locator("canvas, meter").first).to_be_visible()
    expect(console.alert).to_have_count(0)


def test_the_confusions_of_many_long_names_can_be_read(console, service):
    rng = np.random.default_rng(0)
    names = ["scratch_deep", "scratch_light", *(f"surface_fault_{n}" for n in range(48))]
    centres = rng.normal(size=(50, 4, 4))
    centres[1] = centres[0]
    samples = np.repeat(centres, 6, 0) + rng.normal(0, 0.1, (300, 4, 4))
    service.train(
        "console-confused", samples, np.repeat(names, 6), algorithm="lls-tstm", rank="full"
    )
    console.page.set_viewport_size(PHONE)
    console.open("console-confused")
    matrix = console.page.get_by_role("table", name="Confusion matrix")
    for role in ("rowheader", "columnheader"):
        expect(matrix.get_by_role(role).filter(has_text="_")).to_have_text(
            console.model("console-confused")["classes"]
        )
    assert matrix.locator("th span").evaluate_all(
        """names => names.every(name => parseFloat(getComputedStyle(name).fontSize) >= 12
            && name.scrollWidth <= name.clientWidth + 2)"""
    )
    worst = console.region("Confusions").locator(".scroll tbody tr").first
    expect(worst).to_contain_text(re.compile("scratch_(deep|light)scratch_(deep|light)"))
    console.expect_to_fit()


def test_a_normal_class_and_its_threshold(console, service, folder):
    page = console.page
    write_portraits(folder / "parts/good", "part", range(24))
    write_portraits(folder / "parts/bad", "fault", range(5))
    Image.new("L", (46, 56)).save(folder / "parts/good/black.png")
    console.open()
    console.choose("Choose a folder", folder / "parts")
    console.field("Normal class").select_option("good")
    console.field("Name").fill("console-parts")
    console.press("Start training")
    expect(page.locator("h1 + p")).to_contain_text("the normal class, good")
    expect(console.figure("Detection rate")).to_contain_text("100%")
    expect(console.figure("AUC")).to_be_visible()
    expect(console.figure("False alarms")).to_contain_text("of good samples")
    expect(page.locator("main")).to_contain_text(re.compile("suspect samples? may be faulty"))
    console.expect_plain_words()

    console.follow("Threshold")
    expect(console.figure("Misses")).to_contain_text("0 of 5 faulty samples")
    console.choose("Choose faulty samples", write_portraits(folder / "more", "dent", range(2)))
    expect(console.figure("Misses")).to_contain_text("0 of 7 faulty samples")
    trained = console.model("console-parts")["threshold"]
    page.get_by_role("slider").press("Home")
    expect(console.figure("False alarms")).to_contain_text("100%")
    console.press_by_keyboard("Save")
    expect(console.region("Threshold")).to_contain_text("The saved threshold is")
    good = np.asarray(portrait("part", 99))[None]
    assert service.predict("console-parts", good)[0]["is_anomaly"]
    console.follow("Overview")
    expect(console.figure("False alarms")).to_contain_text("100%")

    console.follow("Threshold")
    console.press("Fewest errors")
    expect(console.figure("Misses")).to_contain_text("0 of 5")
    expect(console.figure("False alarms")).to_contain_text(re.compile(r"%[01] of"))
    console.press("Back to the trained one")
    expect(console.region("Threshold")).to_contain_text("that training chose")
    assert console.model("console-parts")["threshold"] == trained


def test_previews_keep_the_index_of_their_answers(service):
    table = "a,b,label\n" + "".join(f"{n},{n % 2 * 9}.5,{'xy'[n % 2]}\n" for n in range(3, 60, 5))
    service.train("console-gaps", [("rows.csv", table.encode())], keep_columns="a")
    request = {"files": {"files": ("new.csv", b"a,b\n1,\n2,9.5\n")}}
    query = {"model": "console-gaps", "skip_incomplete": True}
    (answer,) = service.client.post("/predict", params=query, **request).json()["predictions"]
    shown = service.client.post("/preview/samples", params=query | {"limit": 9}, **request).json()
    assert shown["samples"] == [{"index": answer["index"], "row": [["a", 2], ["b", 9.5]]}]
    assert answer["index"] == 1
