"""People: enrolling from the webcam, group photos, and comparing two faces."""

import io
import json

from PIL import Image
from playwright.sync_api import expect
from skimage.data import astronaut

from tests.jobs.drawings import room
from tests.shared_data import shared_networks


def png(levels):
    Image.fromarray(levels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_enrolling_and_recognising(console, service, tmp_path):
    page = console.page
    photos = [(f"{who}/{n}.png", png(room([who], n))) for who in ("ann", "bob") for n in range(4)]
    service.train("console-people", photos, crop="face", features="gradients")
    console.open("console-people", "samples")
    console.take_photos(room(["zoe"], 0), 1)
    console.take_photos(room(["zoe"], 1), 1)
    console.take_photos(room([], 0), 3)
    expect(console.field("Label")).to_be_focused()
    page.keyboard.type("zoe\n")
    outcome = console.activity.get_by_text("Added zoe, 2 photos; 3 had no face.")
    console.expect_in_view(outcome)

    console.follow("Overview")
    (tmp_path / "pair.png").write_bytes(png(room(["ann", "bob"], 9)))
    (tmp_path / "empty.png").write_bytes(png(room([], 1)))
    console.choose("Choose photos", [tmp_path / "pair.png", tmp_path / "empty.png"])
    expect(console.answers).to_have_count(3)
    expect(console.answers.last).to_contain_text("No face")
    faces = json.loads(console.run_command(tmp_path))["predictions"][:2]
    names = ["Unknown" if face["is_anomaly"] else face["label"] for face in faces]
    expect(page.locator(".outline")).to_have_text(names)
    picture = page.locator(".frame").first.bounding_box()
    for face, outline in zip(faces, page.locator(".outline").all(), strict=True):
        left = (outline.bounding_box()["x"] - picture["x"]) / picture["width"] * 320
        assert abs(left - face["box"]["left"]) < 2

    console.show_webcam(room(["ann", "bob"], 9))
    console.press("Use the webcam")
    expect(page.locator(".overlay .outline")).to_have_count(2)


def test_comparing_two_photos(console, start_service, tmp_path):
    console.service = start_service(networks=shared_networks())
    for turn in (0, 10):
        Image.fromarray(astronaut()).rotate(turn).save(tmp_path / f"{turn}.jpg")
    console.open()
    console.follow("Compare faces")
    console.choose("Choose a photo", tmp_path / "0.jpg", console.region("First photo"))
    console.choose("Choose a photo", tmp_path / "10.jpg", console.region("Second photo"))
    expect(console.page.get_by_role("status")).to_have_text("The same person")
    expect(console.page.locator(".outline")).to_have_count(2)
    console.show_webcam(room([], 0))
    console.press("Use the webcam", console.region("Second photo"))
    expect(console.button("Take photo")).to_be_focused()
    console.page.keyboard.press("Enter")
    expect(console.alert).to_contain_text("No face")
