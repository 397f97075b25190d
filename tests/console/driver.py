"""Using the console as a person would."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.product.examples import program

PATIENCE = 120_000
LAPTOP = {"width": 1280, "height": 720}
PHONE = {"width": 390, "height": 720}


class Console:
    def __init__(self, page, service, film):
        self.page, self.service, self._film = page, service, film
        self.alert = page.get_by_role("alert")
        self.dialog = page.get_by_role("dialog")
        self.activity = page.get_by_role("region", name="Activity")
        self.verdict = page.locator(".answer h3")
        self.answers = page.get_by_role("table", name="Answers").locator("tbody tr")

    def open(self, model=None, tab=""):
        self.page.goto(f"{self.service.url}/#/" + (f"models/{model}/{tab}" if model else ""))

    def model(self, name):
        return self.service.client.get(f"/models/{name}").json()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def field(self, name, within=None):
        return (
            (within or self.page)
            .get_by_label(re.compile(f"^{name}"))
            .and_(self.page.locator("input, select"))
        )

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def figure(self, name):
        return self.page.locator(".figures div", has=self.page.get_by_text(name, exact=True))

    def press(self, name, within=None):
        self.button(name, within).click()

    def follow(self, name):
        """Waits for a tab to show, since the one that is left may have the same words on it."""
        link = self.page.get_by_role("link", name=name, exact=True)
        is_tab = link.evaluate("link => link.closest('.tabs') !== null")
        link.click()
        if is_tab:
            expect(link).to_have_attribute("aria-current", "page")

    def choose(self, name, files, within=None):
        with self.page.expect_file_chooser() as chooser:
            self.press(name, within)
        chooser.value.set_files(files)

    def drop(self, text, *paths):
        """As from the desktop, so that a folder arrives as a folder."""
        target = self.page.get_by_text(text)
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
            session.send("Input.dispatchDragEvent", event)

    def download(self, name, within=None):
        with self.page.expect_download() as download:
            self.press(name, within)
        return download.value.path()

    def tab_to(self, target):
        target.wait_for()
        # Once round the page, however many models other tests have put into its list.
        for _ in range(self.page.locator("*").count()):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"The keyboard does not reach {target}")

    def press_by_keyboard(self, name):
        self.tab_to(self.button(name))
        self.page.keyboard.press("Enter")

    def show_webcam(self, picture):
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        image.convert("RGB").save(self._film, "JPEG", quality=95)

    def take_photos(self, picture, count, within=None):
        self.show_webcam(picture)
        self.press("Use the webcam", within)
        expect(self.button("Take photo")).to_be_focused()
        for _ in range(count):
            self.page.keyboard.press("Enter")
        expect(self.dialog.get_by_role("img")).to_have_count(count)
        self.press("Use these")

    def prepare_training(self, name, files):
        self.open()
        self.choose("Choose files", files)
        self.page.locator(".preview .summary").wait_for()
        self.field("Name").fill(name)

    def expect_title(self, text):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(text)

    def expect_in_view(self, target):
        """Wholly on the screen, with nothing over it."""
        expect(target).to_be_in_viewport(ratio=1)
        assert target.evaluate(
            """element => {
                const {left, top, width, height} = element.getBoundingClientRect();
                return [top + 2, top + height - 2].every(
                    y => element.contains(document.elementFromPoint(left + width / 2, y)));
            }"""
        )

    def expect_to_fit(self):
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"]

    def expect_plain_words(self):
        text = self.page.locator(".columns").text_content()
        faults = r"`|undefined|NaN|null|\[object|\bfalse\b(?![ -]alarm)"
        assert re.findall(f".{{0,40}}(?:{faults}).{{0,40}}", text) == []

    def run_command(self, folder):
        """Pastes what Copy gives into a shell. Returns its output, having checked the folder."""
        program("curl")
        self.page.locator("#command button").click()
        command = self.page.evaluate("navigator.clipboard.readText()")
        before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        env = os.environ | {"no_proxy": "127.0.0.1"}
        done = subprocess.run(
            "sh", input=command.encode(), cwd=folder, env=env, capture_output=True
        )
        assert all(path.read_bytes() == content for path, content in before.items())
        return done.stdout

    @contextmanager
    def stalled_workers(self):
        """So that a job lasts for as long as a test needs."""
        children = psutil.Process(self.service.process.pid).children()
        for child in children:
            child.suspend()
        try:
            yield
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.resume()
