"""The OpenAPI document and /docs: all is described, the examples run, and nothing gives a 500."""

import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.product.examples import program
from tests.service import npz_bytes
from tests.serving.planted import stripes

WITHOUT_NETWORKS = """
[[operations]]
include-path = "/verify"
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", 503]
"""


def undescribed(node, place=""):
    if isinstance(node, list):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        return
    fields = dict(node.get("properties", {})) if node.get("type") == "object" else {}
    if isinstance(node.get("parameters"), list):
        fields |= {parameter["name"]: parameter for parameter in node["parameters"]}
    yield from (f"{place}/{name}" for name, one in fields.items() if not one.get("description"))
    for key, child in node.items():
        yield from undescribed(child, f"{place}/{key}")


def test_every_field_is_described(service):
    assert list(undescribed(service.client.get("/openapi.json").json())) == []


def train_the_example(service):
    body = service.client.get("/openapi.json").json()["paths"]["/train"]["post"]["requestBody"]
    example = body["content"]["application/json"]["example"]
    service.client.post("/train?wait=true", json=example).raise_for_status()


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(start_service, tmp_path):
    service = start_service(env={"HF_HUB_OFFLINE": "1"})
    train_the_example(service)
    (tmp_path / "schemathesis.toml").write_text(WITHOUT_NETWORKS)
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    options = [
        "--checks",
        checks,
        "--max-examples",
        "10",
        "--seed",
        "1",
        "--request-timeout",
        "120",
    ]
    options += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    # Deleting comes last, or the rest would meet nothing but 404.
    for selection in ("--exclude-method", "--include-method"):
        run = subprocess.run(
            [*command, *options, selection, "DELETE"], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in service.log


@pytest.fixture
def docs(start_service):
    """The page in Chromium, on a server that wants a key, after giving it under Authorize."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    service, requested = start_service(api_key="secret"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{service.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill("secret")
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        yield page
    assert all(url.removeprefix("blob:").startswith((service.url, "data:")) for url in requested)


def try_out(page, method, path):
    summary = page.locator(f'.opblock-summary-path[data-path="{path}"]')
    operation = page.locator(f".opblock-{method}").filter(has=summary)
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation


def execute(operation):
    operation.get_by_role("button", name="Execute").click()
    answer = operation.locator(".live-responses-table tbody tr")
    text = answer.inner_text()
    assert text.split()[0] == "200", text
    operation.locator(".opblock-summary-control").click()
    return text


def test_the_examples_run_in_a_browser(docs):
    assert "succeeded" in execute(try_out(docs, "post", "/train"))
    for path in ("/predict", "/evaluate", "/explain", "/v2/models/{name}/infer"):
        assert "upright" in execute(try_out(docs, "post", path))


def test_a_file_picked_in_a_browser_trains_with_every_other_field_left_alone(docs):
    operation = try_out(docs, "post", "/train")
    operation.locator(".body-param-content-type select").select_option("multipart/form-data")
    operation.get_by_role("button", name="Add string item").click()
    samples, labels = stripes(4, seed=0)
    file = {"name": "set.npz", "mimeType": "", "buffer": npz_bytes(X=samples, y=labels)}
    operation.locator("input[type=file]").first.set_input_files(file)
    assert "succeeded" in execute(operation)
