import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.driver import LAPTOP, PATIENCE, Console
from tests.product.examples import program, write_examples

FLAGS = """--disable-background-networking --disable-component-update --disable-sync --disable-quic
--disable-gpu --disable-software-rasterizer --no-first-run
--use-fake-device-for-media-stream --use-fake-ui-for-media-stream""".split()  # noqa: SIM905

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def film(tmp_path_factory):
    """What the webcam shows. Chromium reads it anew each time that the camera is opened."""
    return tmp_path_factory.mktemp("webcam") / "film.mjpeg"


@pytest.fixture(scope="package")
def tab(film):
    """One for all the tests, since opening a window costs more than most of them."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-video-capture={film}"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = browser.new_context(permissions=["clipboard-read", "camera"])
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@pytest.fixture(scope="package")
def examples(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("examples"))


@pytest.fixture
def folder(examples, tmp_path):
    return shutil.copytree(examples, tmp_path / "examples")


@pytest.fixture
def console(tab, service, film):
    """Also checks that no script failed, broke the content policy or asked another host."""
    faults, addresses = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security" in line.text and faults.append(line),
        "request": lambda request: addresses.append(request.url),
    }
    tab.goto("about:blank")
    tab.unroute_all()
    tab.context.set_offline(False)
    tab.set_viewport_size(LAPTOP)
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield (console := Console(tab, service, film))
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    if not addresses:  # a test that was skipped opened no page
        return
    tab.evaluate("localStorage.clear()")
    console.expect_plain_words()
    assert faults == []
    assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in addresses)
