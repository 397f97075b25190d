"""Jobs that outlast a page, a reload or the connection."""

import pytest
from playwright.sync_api import expect

from tests.product.examples import train_on_photos


def statuses(service, model):
    jobs = service.client.get("/jobs", params={"model": model}).json()["jobs"]
    return [job["status"] for job in jobs]


def start(console):
    with console.page.expect_response("**/jobs/*"):
        console.press("Start training")


@pytest.fixture
def other(service, folder):
    """Another model, whose training also leaves a worker running."""
    return train_on_photos(service, folder, "console-other")["model"]


def test_a_job_is_followed_on_other_pages_and_after_a_reload(console, service, folder, other):
    console.prepare_training("console-long", folder / "photos.zip")
    with console.stalled_workers():
        start(console)
        console.open(other)
        console.page.reload()
        expect(console.activity).to_contain_text("Training console-long")
        expect(console.activity.get_by_role("progressbar")).to_be_visible()
        console.press("Cancel")
        expect(console.activity).to_contain_text("Training console-long was cancelled.")
    assert statuses(service, "console-long") == ["cancelled"]
    console.follow("Jobs")
    expect(console.page.get_by_role("row", name="console-long")).to_contain_text("Cancelled")


def test_a_failure_while_the_page_was_closed_is_reported(console, service, folder, other):
    console.prepare_training("console-doomed", folder / "photos.zip")
    console.page.get_by_text("More options").click()
    console.field("Machine").select_option("ocstm")
    with console.stalled_workers():
        start(console)
        console.page.goto("about:blank")
    (job,) = service.client.get("/jobs?model=console-doomed").json()["jobs"]
    assert service.wait(job["id"])["status"] == "failed"
    console.open()
    expect(console.alert).to_contain_text("Training console-doomed failed.")
    console.expect_plain_words()
    console.press("Dismiss")
    console.page.reload()
    console.expect_title("Train a model")
    expect(console.alert).to_have_count(0)


def test_a_lost_connection_makes_no_second_job(console, service, folder, other):
    page = console.page
    console.prepare_training("console-offline", folder / "photos.zip")
    # The service gets the upload, and its answer is lost on the way back.
    session = page.context.new_cdp_session(page)
    lost = []

    def lose(event):
        lost.append(event["responseStatusCode"])
        session.send(
            "Fetch.failRequest", {"requestId": event["requestId"], "errorReason": "Failed"}
        )
        session.send("Fetch.disable")

    session.on("Fetch.requestPaused", lose)
    session.send(
        "Fetch.enable", {"patterns": [{"urlPattern": "*/train", "requestStage": "Response"}]}
    )
    with console.stalled_workers():
        start(console)
        page.context.set_offline(True)
        expect(console.activity).to_contain_text("The connection is lost")
        console.press("Cancel")
        page.context.set_offline(False)
        expect(console.activity).to_contain_text("was cancelled")
    assert (lost, statuses(service, "console-offline")) == ([202], ["cancelled"])
