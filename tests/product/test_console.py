"""The console in real Chromium."""

import json
import os
import re
import subprocess
import time

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage.data import astronaut

from tests.product.examples import portrait, program, train_on_photos, write_portraits

FLAGS = """--disable-background-networking --disable-component-update --disable-sync --disable-quic
--no-first-run --use-fake-device-for-media-stream --use-fake-ui-for-media-stream""".split()  # noqa: SIM905
PATIENCE = 120_000

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """Also checks that no script failed, broke the content policy or asked another host."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        page, faults, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert faults == []
    assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in addresses)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name, files):
    with page.expect_file_chooser() as chooser:
        press(page, name)
    chooser.value.set_files(files)


def drop(page, text, *paths):
    """As from the desktop, so that a folder arrives as a folder."""
    target = page.get_by_text(text)
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
        session.send("Input.dispatchDragEvent", event)


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def run_shown_command(page, folder, **env):
    command = page.locator("#command code").text_content()
    program("curl")
    env = os.environ | {"no_proxy": "127.0.0.1"} | env
    done = subprocess.run(["sh", "-c", command], cwd=folder, env=env, capture_output=True)
    return json.loads(done.stdout)


def tab_to(page, name):
    target = page.get_by_role("button", name=name, exact=True)
    target.wait_for()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("button => button === document.activeElement"):
            return
    pytest.fail(f"The keyboard does not reach {name}")


def test_the_digits_by_keyboard_on_a_phone(page, service, tmp_path):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(service.url)
    page.get_by_label("Name").fill("console-digits")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    tab_to(page, "Try the digits")
    page.keyboard.press("Enter")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect_title(page, "console-digits v1")

    report = service.client.get("/models/console-digits").json()["report"]
    cells = page.get_by_role("img", name="Confusion matrix").locator(".right + text")
    expect(cells).to_have_text(
        [str(report["validation"]["confusion_matrix"][n][n]) for n in range(10)]
    )
    expect(page.get_by_role("img", name="Histogram")).to_contain_text("threshold")
    expect(page.get_by_role("img", name="The plane of")).to_have_count(10)

    tab_to(page, "An unseen 4")
    page.keyboard.press("Enter")
    expect(page.locator(".answer h3")).to_have_text(re.compile(r"^4 [\d.]+%$"))
    expect(page.get_by_alt_text("Heat map")).not_to_have_js_property("naturalWidth", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert run_shown_command(page, tmp_path)["predictions"][0]["label"] == 4


def test_from_a_dropped_folder_to_deleting_the_model(page, service, folder):
    write_portraits(folder / "photos/<b>x", "x", range(101))
    portrait("bob", 50).save(folder / "photos/<b>x/wrong.png")
    page.goto(service.url)
    page.get_by_label("Name").fill("console-people")
    drop(page, "Drop a folder or an archive", folder / "photos")
    expect_title(page, "console-people v1")
    suspects = page.get_by_role("region", name="Suspect samples")
    expect(suspects).to_contain_text("<b>x looks like bob")
    expect(suspects.get_by_role("img", name="wrong.png")).to_be_visible()
    assert service.client.get("/models/console-people").json()["n_samples"] == 120
    again = service.wait(run_shown_command(page, folder)["id"])
    assert (again["version"], again["report"]["class_counts"]) == (2, [102, 6, 6, 6])

    awkward = folder / 'it\'s; $HOME, "x".png'
    portrait("x", 200).save(awkward)
    drop(page, "Drop a photo", awkward)
    expect(page.locator(".answer h3")).to_contain_text("<b>x")
    expect(page.locator(".answer b")).to_have_count(0)
    assert run_shown_command(page, folder)["predictions"][0]["label"] == "<b>x"

    press(page, "Use the webcam")
    press(page, "Take photo")
    expect(page.locator(".answer")).to_contain_text(re.compile(r"Unknown.*webcam-1\.jpg"))

    page.get_by_label("Label", exact=True).fill("Smith, Zoë")
    choose(page, "Choose samples", list((folder / "zoe").iterdir()))
    expect_title(page, "console-people v3")
    expect(page.get_by_role("list", name="Classes")).to_contain_text("Smith, Zoë")

    press(page, "Serve version 1")
    expect_title(page, "console-people v1")
    assert run_shown_command(page, folder)["version"] == 1

    press(page, "Remove <b>x")
    press(page, "Erase")
    expect_title(page, "console-people v4")
    assert service.client.get("/models/console-people").json()["classes"] == ["ann", "bob", "eve"]

    press(page, "Delete model")
    page.keyboard.press("Escape")
    press(page, "Delete model")
    assert service.client.get("/models/console-people").status_code == 200
    press(page, "Erase")
    expect_title(page, "Train a model")
    expect(page.get_by_role("navigation")).not_to_contain_text("console-people")
    assert service.client.get("/models/console-people").status_code == 404


def test_a_refusal_is_shown_and_can_be_mended(page, service, folder):
    (folder / "photos/ann/1.png").write_bytes((folder / "photo.png").read_bytes()[:90])
    page.goto(service.url)
    choose(page, "Choose a folder", folder / "photos")
    expect(page.get_by_role("alert")).to_contain_text("ann/1.png")
    page.get_by_label("Other options").fill("skip_damaged=true")
    press(page, "Try again")
    expect_title(page, re.compile(r"photos\S* v1"))
    expect(page.get_by_text("1 file skipped")).to_be_visible()

    page.get_by_label("Label", exact=True).fill("me")
    press(page, "Take photos")
    press(page, "Take photo")
    press(page, "Take photo")
    press(page, "Use these")
    expect_title(page, re.compile("v2"))
    expect(page.get_by_role("button", name="Remove me")).to_be_visible()


def test_a_one_class_model_that_crops(page, service, folder):
    paths = [folder / f"IMG_{turn}.jpg" for turn in range(4)]
    for turn, path in enumerate(paths):
        Image.fromarray(astronaut()).rotate(2 * turn).save(path)
    service.train("console-face", [(path.name, path.read_bytes()) for path in paths])
    page.goto(f"{service.url}/#/models/console-face")
    choose(page, "Choose a photo", [paths[1], folder / "photo.png"])
    expect(page.locator(".answer h3")).to_have_text("Normal")
    expect(page.locator(".answer").last).to_contain_text("No face was found in photo.png")
    expect(page.locator(".outline")).to_have_attribute("style", re.compile(r"left: 3\d"))
    expect(page.get_by_alt_text("Heat map")).to_be_visible()


@pytest.mark.parametrize(
    ("shape", "classes"), [((60, 5), 3), ((40, 3, 4, 5), 2), ((3, 6, 6), 3), ((420, 4, 4), 210)]
)
def test_reports_on_arrays(page, service, shape, classes):
    """Table rows, tensors, one sample a class, and too many classes for a matrix."""
    labels = np.arange(shape[0]) % classes
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(classes, *shape[1:]))[labels] + rng.normal(0, 0.1, shape)
    if shape[0] > 10 * classes:
        labels[0] = 1
    job = service.train(f"console-{shape[0]}", samples, labels)
    page.goto(f"{service.url}/#/models/{job['model']}")
    expect(page.get_by_role("img", name="The plane of").first).to_be_visible()
    suspects = page.get_by_role("region", name="Suspect samples").get_by_role("img")
    expect(suspects).to_have_count(min(24, len(job["report"]["suspects"])))
    assert not re.search("undefined|NaN|null|object", page.locator("main").text_content())
    expect(page.get_by_role("alert")).to_have_count(0)


def test_cancelling(page, start_service):
    service = start_service()
    while not (workers := psutil.Process(service.process.pid).children()):
        time.sleep(0.01)
    workers[0].suspend()  # so that the job cannot end first
    page.goto(service.url)
    press(page, "Try the digits")
    expect(page.get_by_role("status")).not_to_have_text(re.compile("^(uploading)?$"))
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    (job,) = service.client.get("/jobs").json()["jobs"]
    assert job["status"] == "cancelled"


def test_it_asks_for_the_key(page, start_service, folder):
    service = start_service(api_key="open-sesame")
    train_on_photos(service, folder, "locked")
    assert (
        service.client.get("/models/locked/suspects", headers={"Authorization": ""}).status_code
        == 401
    )
    page.goto(service.url)
    page.get_by_label("API key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    page.get_by_label("API key", exact=True).fill("open-sesame")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="locked").click()
    choose(page, "Choose a photo", folder / "photo.png")
    expect(page.locator(".answer h3")).to_contain_text("ann")
    assert "open-sesame" not in page.content()
    answer = run_shown_command(page, folder, TENSORMACHINES_API_KEY="open-sesame")
    assert answer["predictions"][0]["label"] == "ann"
