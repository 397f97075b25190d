"""From samples to a model: choose or capture, see what was understood, name it, start."""

import json
import re
import shutil

import numpy as np
from playwright.sync_api import expect

from tests.console.driver import PHONE
from tests.jobs.drawings import tile
from tests.product.examples import portrait, train_on_photos, write_portraits


def test_the_digits_by_keyboard_on_a_phone(console, tmp_path):
    page = console.page
    page.set_viewport_size(PHONE)
    console.open()
    console.press_by_keyboard("Try the digits")
    expect(page.locator(".summary")).to_contain_text("1,437 pictures in 10 classes")
    console.expect_to_fit()
    console.tab_to(console.field("Name"))
    page.keyboard.type("console digits\n")
    console.expect_title("console-digits v1")

    counts = console.model("console-digits")["report"]["validation"]["confusion_matrix"]
    cells = page.get_by_role("table", name="Confusion matrix").locator(".right")
    expect(cells).to_have_text([str(counts[n][n]) for n in range(10)])
    expect(page.get_by_role("img", name="The plane of")).to_have_count(10)

    console.press_by_keyboard("An unseen 4")
    expect(console.verdict).to_have_text(re.compile(r"^4 [\d.]+%$"))
    console.expect_in_view(console.verdict)
    expect(page.get_by_alt_text("Heat map")).to_be_visible()
    console.expect_to_fit()
    assert json.loads(console.run_command(tmp_path))["predictions"][0]["label"] == 4

    (tmp_path / "broken.npy").write_bytes(b"\x93NUMPY")
    console.choose("Choose photos", tmp_path / "broken.npy")
    console.expect_in_view(console.alert)
    for name, content in (("Samples", "Suspects"), ("Threshold", "Threshold"), ("Versions",) * 2):
        console.tab_to(page.get_by_role("link", name=name, exact=True))
        page.keyboard.press("Enter")
        console.region(content).wait_for()
        console.expect_to_fit()


def test_a_dropped_folder_is_shown_before_it_is_named_and_trained(console, service, folder):
    write_portraits(folder / "photos/<b>x", "x", range(101))
    write_portraits(folder / "photos/Ann", "other", [1])
    (folder / "photos/ann/1.png").write_bytes((folder / "photo.png").read_bytes()[:90])
    (folder / "upload.zip").write_text("Mine.")
    jobs = service.client.get("/jobs").json()["total"]
    console.open()
    console.drop("Drop a folder", folder / "photos")
    expect(console.alert).to_contain_text("ann/1.png")
    console.expect_plain_words()
    console.press("Start training")
    expect(console.button("Skip damaged files")).to_be_focused()
    console.press("Skip damaged files")

    preview = console.page.locator(".preview")
    expect(preview).to_contain_text("119 pictures in 5 classes")
    expect(preview).to_contain_text("<b>x · 101 pictures")
    expect(preview).to_contain_text("differ only in capitals")
    expect(preview).to_contain_text("Ann has only one sample")
    expect(preview).to_contain_text("1 file skipped")
    assert service.client.get("/jobs").json()["total"] == jobs
    expect(console.field("Name")).to_have_value(re.compile("^photos"))
    console.field("Name").fill("console-folder")
    console.press("Start training")
    console.expect_title("console-folder v1")
    expect(console.page.locator("main")).to_contain_text("Ann has only one sample")

    again = service.wait(json.loads(console.run_command(folder))["id"])["report"]
    counts = dict(zip(again["classes"], again["class_counts"], strict=True))
    assert counts == {"<b>x": 101, "Ann": 1, "ann": 5, "bob": 6, "eve": 6}


def test_classes_from_the_webcam(console, service, tmp_path):
    console.open()
    console.press("Class by class")
    for number, (name, count) in enumerate((("red, mostly", 4), ("test", 3)), 1):
        card = console.region(f"Class {number}")
        console.field("Class name", card).fill(name)
        console.take_photos(np.kron(tile(name, 0), np.ones((2, 2, 1), np.uint8)), count, card)
    console.page.get_by_role("button", name="Take out webcam-2.jpg").click()
    console.follow("Jobs")
    expect(console.region("Class 1")).to_have_count(0)
    console.follow("New model")
    expect(console.region("Class 1").get_by_role("img")).to_have_count(3)
    console.field("Name").fill("console-webcam")
    console.press("Start training")
    console.expect_title("console-webcam v1")

    again = service.wait(json.loads(console.run_command(tmp_path))["id"])
    for report in (console.model("console-webcam:1")["report"], again["report"]):
        assert (report["classes"], report["class_counts"]) == (["red, mostly", "test"], [3, 3])
    assert list(tmp_path.iterdir()) == []

    console.press("Use the webcam")
    expect(console.verdict).to_contain_text("test")
    track = console.page.locator("video").evaluate_handle("v => v.srcObject.getTracks()[0]")
    console.press("Stop")
    while track.evaluate("track => track.readyState") != "ended":
        console.page.wait_for_timeout(50)


def test_a_name_in_use_is_a_question(console, service, folder):
    train_on_photos(service, folder, "console-taken")
    console.prepare_training("console-taken", folder / "orl.zip")
    console.press("Start training")
    expect(console.dialog).to_contain_text("There is already a model called console-taken")
    console.press("Cancel")
    console.press("Start training")
    console.press("Call this one console-taken-2")
    console.expect_title("console-taken-2 v1")
    assert console.model("console-taken")["classes"] == ["ann", "bob", "eve"]

    console.prepare_training("console-taken", folder / "orl.zip")
    console.press("Start training")
    console.press("Replace it")
    console.expect_title("console-taken v2")


def test_a_name_that_is_taken_during_the_upload_is_a_question_too(console, service, folder):
    def let_another_tab_in_first(route):
        train_on_photos(service, folder, "console-race")
        route.continue_()

    console.prepare_training("console-race", folder / "orl.zip")
    console.page.route("**/train", let_another_tab_in_first, times=1)
    console.press("Start training")
    expect(console.dialog).to_contain_text("There is already a model called console-race")
    assert len(console.model("console-race")["versions"]) == 1


def test_one_picture_gets_advice_and_no_made_up_scores(console, folder):
    console.prepare_training("console-lone", folder / "photo.png")
    expect(console.page.locator(".preview")).to_contain_text("only 1 sample")
    console.press("Start training")
    console.expect_title("console-lone v1")
    expect(console.page.locator("main")).to_contain_text("Add more")
    expect(console.figure("False alarms")).to_have_count(0)
    console.follow("Threshold")
    expect(console.region("Threshold")).to_contain_text("no scores yet")
    expect(console.page.locator(".plot rect.good")).to_have_count(0)


def test_a_refused_option_comes_with_its_control(console, folder):
    console.prepare_training("console-options", folder / "photos.zip")
    console.page.get_by_text("More options").click()
    console.field("Machine").select_option("ocstm")
    console.press("Start training")
    console.field("Normal class", console.alert).select_option("bob")
    console.expect_plain_words()
    console.field("Rank").fill("plenty")
    console.press("Continue")
    console.field("Rank", console.alert).fill("")
    console.expect_plain_words()
    console.press("Try again")
    console.expect_title("console-options v1")
    assert console.model("console-options")["algorithm"] == "ocstm"
    expect(console.page.locator("h1 + p")).to_contain_text("the normal class, bob")


def test_a_file_that_is_gone_must_be_chosen_again(console, folder):
    portrait("ann", 7).save(folder / "more.png")
    console.prepare_training("console-gone", [folder / "photo.png", folder / "more.png"])
    shutil.move(folder / "more.png", folder / "moved.png")
    console.press("Start training")
    expect(console.alert).to_have_text(re.compile(r"^more\.png .* Choose the files again\.$"))
