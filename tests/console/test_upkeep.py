"""A model's samples, classes and versions."""

import json
import re
import shutil
import zipfile

import numpy as np
from playwright.sync_api import expect

from tests.product.examples import portrait, train_on_photos, write_portraits


def labels(service, name, **query):
    samples = service.client.get(f"/models/{name}/samples", params=query).json()["samples"]
    return {sample["source"]: sample["label"] for sample in samples}


def add(console, label, files):
    console.choose("Choose samples", files)
    console.field("Label").fill(label)
    console.press("Add")


def test_mending_samples(console, service, folder):
    page, name = console.page, "console-mend"
    portrait("bob", 50).save(folder / "photos/ann/wrong.png")
    paths = sorted((folder / "photos").rglob("*.png"))
    service.train(name, [(f"{path.parent.name}/{path.name}", path.read_bytes()) for path in paths])
    console.open(name)
    console.follow("Review")
    suspects = console.region("Suspects")
    expect(suspects).to_contain_text("ann looks like bob")
    expect(suspects.get_by_role("img", name="ann/wrong.png")).to_be_visible()
    console.press_by_keyboard("Move to bob")
    console.expect_title(f"{name} v2")
    expect(suspects).to_have_count(0)
    assert labels(service, name)["ann/wrong.png"] == "bob"

    page.get_by_label("Select ann/1.png").check()
    page.get_by_label("Select ann/2.png").check()
    console.press("Set aside")
    expect(console.region("Not in use").get_by_role("img")).to_have_count(2)
    console.button("Bring back").first.click()
    console.expect_title(f"{name} v4")
    assert labels(service, name, in_use=False) == {"ann/2.png": "ann"}

    console.region("Not in use").get_by_label("Select ann/2.png").check()
    console.press("Erase")
    console.press("Erase", console.dialog)
    expect(console.activity).to_contain_text("Erased 1 sample.")
    assert "ann/2.png" not in labels(service, name)

    page.get_by_label("Select ann/3.png").check()
    console.press("Relabel")
    expect(console.field("Label", console.dialog)).to_be_focused()
    page.keyboard.type("Eve\n")
    console.press("Use eve")
    expect(console.activity).to_contain_text("Moved 1 sample to eve.")
    assert labels(service, name)["ann/3.png"] == "eve"


def test_every_suspect_is_counted_and_can_be_reached(console, service):
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    samples = rng.normal(size=(2, 4, 4))[truth] + rng.normal(0, 0.1, (400, 4, 4))
    job = service.train(
        "console-suspects", samples, np.where(np.arange(400) < 30, 1 - truth, truth)
    )
    count = len(job["report"]["suspects"])
    console.open("console-suspects", "samples")
    suspects = console.region("Suspects")
    expect(suspects).to_contain_text(f"24 of {count}")
    console.press("Show more", suspects)
    expect(suspects.get_by_role("listitem")).to_have_count(count)
    suspects.get_by_role("button", name="Move to").last.click()
    console.expect_title("console-suspects v2")
    left = len(console.model("console-suspects")["report"]["suspects"])
    assert left > 24
    expect(suspects.get_by_role("listitem")).to_have_count(left)


def test_classes_with_awkward_names(console, service, folder):
    name = "console-classes"
    train_on_photos(service, folder, name)
    console.open(name, "samples")
    add(console, "Ann", list((folder / "zoe").iterdir()))
    expect(console.dialog).to_contain_text("There is already a class ann")
    console.press("Cancel")
    console.field("Label").fill("..")
    console.press("Add")
    expect(console.activity).to_contain_text("Added .., 3 samples.")

    console.press("Rename ..")
    console.field("Label", console.dialog).fill(".")
    console.press("Rename", console.dialog)
    console.press("Remove .")
    console.press("Erase")
    expect(console.activity).to_contain_text("Removed ..")
    assert console.model(name)["classes"] == ["ann", "bob", "eve"]

    console.press("Rename eve")
    console.field("Label", console.dialog).fill("bob")
    console.press("Rename", console.dialog)
    console.press("Merge")
    expect(console.region("bob")).to_contain_text("12 samples")

    console.press("Remove bob")
    console.press("Erase")
    expect(console.page.get_by_text("Leave it empty to add more of ann")).to_be_visible()
    add(console, "Smith, Zoë", list((folder / "zoe").iterdir()))
    expect(console.region("Smith, Zoë")).to_contain_text("3 samples")
    assert console.model(name)["classes"] == ["Smith, Zoë", "ann"]


def test_a_new_label_for_a_one_class_model_is_a_question(console, service, folder):
    paths = sorted((folder / "photos/ann").iterdir())
    service.train("console-good", [(f"good/{path.name}", path.read_bytes()) for path in paths])
    console.open("console-good", "samples")
    add(console, "tuesday", write_portraits(folder / "more", "ann", range(20, 23)))
    console.field("Add them as").select_option(label="More normal samples")
    console.expect_plain_words()
    console.press("Continue")
    console.expect_title("console-good v2")
    model = console.model("console-good")
    assert (model["classes"], model["n_samples"]) == ([], 9)


def test_rolling_back_renaming_and_deleting(console, service, folder):
    page, name = console.page, "console-versions"
    train_on_photos(service, folder, name)
    console.open(name, "samples")
    add(console, "zoe", list((folder / "zoe").iterdir()))
    console.expect_title(f"{name} v2")
    console.follow("Versions")
    console.press("Serve version 1")
    console.expect_title(f"{name} v1")
    assert json.loads(console.run_command(folder))["version"] == 1
    console.follow("Samples")
    expect(console.region("Not in use").get_by_role("listitem")).to_have_text(
        [re.compile("zoe")] * 3
    )

    console.follow("Versions")
    console.press("Retrain")
    console.field("Machine").select_option("stm")
    console.press("Start training")
    console.expect_title(f"{name} v3")
    assert console.model(name)["algorithm"] == "stm"

    console.follow("Versions")
    console.press("Delete model")
    page.go_back()
    expect(console.dialog).to_have_count(0)
    expect(console.button("Delete model")).to_have_count(0)
    page.go_forward()
    console.press("Rename")
    console.field("Name").fill("console-renamed")
    page.keyboard.press("Enter")
    console.expect_title("console-renamed v3")
    console.press("Delete model")
    console.press("Erase")
    console.expect_title("Train a model")
    expect(page.get_by_role("navigation", name="Models")).not_to_contain_text("console-renamed")
    assert service.client.get("/models/console-renamed").status_code == 404


def test_exporting_and_importing(console, service, folder):
    train_on_photos(service, folder, "console-moved")
    console.open("console-moved", "versions")
    console.press("Export")
    console.page.get_by_label("Include the samples").check()
    exported = folder / "console-moved-v1.zip"
    shutil.copy(console.download("Export", console.dialog), exported)
    console.run_command(folder)  # which must leave that file as it is
    (elsewhere := folder / "elsewhere").mkdir()
    console.run_command(elsewhere)
    assert (
        zipfile.ZipFile(elsewhere / exported.name).namelist()
        == zipfile.ZipFile(exported).namelist()
    )

    console.follow("New model")
    console.choose("Import a model", exported)
    console.press("Import")
    console.press("Call this one console-moved-2")
    console.expect_title("console-moved-2 v1")
    assert labels(service, "console-moved-2") == labels(service, "console-moved")
