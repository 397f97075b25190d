"""Keys, a service behind a path prefix, and the keyboard."""

import json

from playwright.sync_api import expect

from tests.product.examples import train_on_photos


def test_the_keyboard_can_skip_the_list_of_models(console, service):
    page = console.page
    page.goto(f"{service.url}/#/compare")
    console.expect_title("Compare faces")
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Choose a photo").first).to_be_focused()


def test_keys_under_a_prefix(console, start_service, folder):
    page = console.page
    service = start_service(api_key="it's-the-$key", predict_key="look-only", root_path="/tm")
    train_on_photos(service, folder, "locked")
    for method, path in (("GET", "/models/locked/columns"), ("POST", "/preview/samples")):
        assert (
            service.client.request(method, path, headers={"Authorization": ""}).status_code == 401
        )

    def enter(key):
        console.field("API key").fill(key)
        page.keyboard.press("Enter")

    def try_a_photo():
        console.choose("Choose photos", folder / "photo.png")
        expect(console.verdict).to_contain_text("ann")
        expect(console.alert).to_have_count(0)
        assert json.loads(console.run_command(folder))["predictions"][0]["label"] == "ann"

    page.goto(f"{service.url}/tm")
    enter("wrong")
    expect(console.alert).to_have_text("That key was not accepted.")
    enter("look-only")
    expect(page.locator("main")).to_contain_text("This key allows only predictions")
    console.field("Model").fill("locked")
    console.press("Open")
    try_a_photo()

    console.press("Enter the main key")
    enter("it's-the-$key")
    console.expect_title("locked v1")
    try_a_photo()
    assert "the-$key" not in page.content()
    console.follow("Samples")
    expect(console.region("ann").get_by_role("img")).to_have_count(6)
