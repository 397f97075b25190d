"""Real clients and a real proxy, against one server that has a path prefix and CORS."""

import gzip
import json
import os
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import sync_playwright
from starlette.requests import Request

from tensormachines.app.http.negotiation import preferred_type
from tests.jobs.helpers import until
from tests.product.examples import program
from tests.service import Service, npy_bytes, npz_bytes
from tests.serving.planted import detail, encoded, in_folders, stripes

PICTURES, LABELS = stripes(1, seed=1)
SAMPLES = json.dumps({"samples": PICTURES.tolist()})

JAVA = """
import java.net.URI;
import java.net.http.*;
import java.nio.file.Path;

class Post {
    public static void main(String[] arguments) throws Exception {
        var body = HttpRequest.BodyPublishers.ofFile(Path.of(arguments[1]));
        var request = HttpRequest.newBuilder(URI.create(arguments[0])).POST(body).build();
        var client = HttpClient.newHttpClient();
        for (int count = 0; count < 2; count++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        location /ml/ {{ proxy_pass {url}/; }}
    }}
}}
"""
GENERATED = """
import io, json, sys
from machines import Client, models
from machines.api.answers import predict_predict_post as predict
from machines.api.training import train_train_post as train
from machines.types import File

client, example = Client(sys.argv[1]), json.load(open("example.json"))
file = lambda name, **more: File(io.BytesIO(open(name, "rb").read()), **more)
for name, training, query in (
    ("as-json", models.TrainTrainPostJsonBody(**example),
     models.PredictPredictPostJsonBody(samples=example["samples"][:1])),
    ("as-form", models.TrainTrainPostFilesBody(files=[file("set.npz")]),
     models.PredictPredictPostFilesBody(files=[file("one.png", file_name="one.png")])),
    ("as-file", file("set.npz"), file("one.png")),
):
    job = train.sync_detailed(client=client, body=training, name=name, seed=3, wait=True)
    assert job.headers["Location"].endswith(job.parsed.id), job.content
    answers = predict.sync(client=client, body=query, model=name, top_k=2)
    print(answers.model, answers.predictions[0].label, len(answers.predictions[0].top))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The origin of some other site's pages."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def deployed(service, striped, site):
    settings = {"root_path": "ml/", "cors_origins": f"https://a.example, {site}/"}
    with Service(service.store, upload_timeout=1.5, **settings) as running:
        running.key = {"Authorization": f"Bearer {(service.store / 'api_key').read_text().strip()}"}
        yield running


def labels_in(text):
    return [answer["label"] for answer in json.loads(text)["predictions"]]


def output(*command, **options):
    run = subprocess.run(command, capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.mark.parametrize("framing", [(), ("-H", "Transfer-Encoding: chunked")])
def test_curl_offers_http2_and_is_served(service, striped, framing):
    url = f"{service.url}/predict?model={striped}"
    command = program("curl"), "-s", "--noproxy", "*", "--http2", *framing, "-w", "\\n"
    answers = output(*command, "-d", SAMPLES, url, url).splitlines()
    assert list(map(labels_in, answers)) == [LABELS] * 2


def test_java_offers_http2_and_is_served(service, striped, tmp_path):
    program("javac")  # A runtime alone cannot run a source file.
    (tmp_path / "Post.java").write_text(JAVA)
    (tmp_path / "body.npy").write_bytes(npy_bytes(PICTURES[:2]))
    url = f"{service.url}/predict?model={striped}"
    java = program("java"), "-XX:TieredStopAtLevel=1"
    answers = output(*java, "Post.java", url, "body.npy", cwd=tmp_path).splitlines()
    assert list(map(labels_in, answers)) == [LABELS[:2]] * 2


def test_a_generated_client_trains_and_predicts_with_every_kind_of_body(service, tmp_path):
    generator = program("openapi-python-client")
    (tmp_path / "openapi.json").write_bytes(service.client.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "--meta none --config config.json --output-path machines --fail-on-warning"
    output(generator, "generate", "--path", "openapi.json", *options.split(), cwd=tmp_path)
    pictures, labels = stripes(4, seed=0)
    example = {"samples": pictures.tolist(), "labels": labels}
    (tmp_path / "example.json").write_text(json.dumps(example))
    (tmp_path / "set.npz").write_bytes(npz_bytes(X=pictures, y=labels))
    (tmp_path / "one.png").write_bytes(encoded(pictures[0]))
    answers = output(sys.executable, "-c", GENERATED, service.url, cwd=tmp_path).splitlines()
    assert answers == [f"as-{kind} across 2" for kind in ("json", "form", "file")]


def test_a_stock_nginx_needs_the_key_and_serves_under_a_prefix(deployed, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, url=deployed.url))
    command = [program("nginx", "/usr/sbin/nginx"), "-p", tmp_path, "-c", "nginx.conf"]
    with subprocess.Popen([*command, "-e", os.devnull]) as nginx:
        try:
            until((tmp_path / "nginx.pid").exists)
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)
            assert client.get("/ml/models").status_code == 401
            assert client.delete("/ml/models/striped").status_code == 401
            job = client.post("/ml/train?wait=true", content=SAMPLES, headers=deployed.key)
            followed = client.get(job.headers["location"], headers=deployed.key)
            assert followed.json()["id"] == job.json()["id"]
            assert client.get("/ml/openapi.json").json()["servers"] == [{"url": "/ml"}]
            for path in ("/ml/openapi.json", "/ml/docs/static/swagger-ui.css"):
                assert path in client.get("/ml/docs").text
                assert client.get(path).status_code == 200
            assert client.get("/ml/console/main.js").status_code == 200
        finally:
            nginx.terminate()


def test_the_prefix_may_be_stripped_or_kept(deployed, striped):
    for prefix in ("", "/ml"):
        answer = deployed.client.post(f"{prefix}/predict?model={striped}", content=SAMPLES)
        assert labels_in(answer.text) == LABELS
        assert deployed.client.get(f"{prefix}/models", headers={"Via": "x"}).status_code == 401
    assert deployed.client.get("/ml").headers["location"] == "/ml/"


def test_a_page_of_a_listed_origin_calls_with_the_key(service, deployed, striped, site):
    call = """async ([url, headers, body]) => {
        const answer = await fetch(url, {method: "POST", headers, body}).catch(() => null);
        return answer && [answer.status, await answer.text()];
    }"""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(site, timeout=120_000)
        path = f"/predict?model={striped}"
        status, text = page.evaluate(call, [deployed.url + path, deployed.key, SAMPLES])
        assert (status, labels_in(text)) == (200, LABELS)
        assert page.evaluate(call, [deployed.url + path, {}, SAMPLES])[0] == 401
        assert page.evaluate(call, [service.url + path, deployed.key, SAMPLES]) is None
    foreign = deployed.client.get("/health", headers={"Origin": "https://b.example"})
    assert "access-control-allow-origin" not in foreign.headers


@pytest.mark.parametrize("route", ["POST /predict", "POST /train", "PUT /models/striped/current"])
def test_a_stalled_upload_is_given_up(deployed, route):
    with socket.create_connection(("127.0.0.1", httpx.URL(deployed.url).port), 60) as connection:
        head = f"{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"
        connection.sendall(head.encode() + bytes(100_000))
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"upload_timeout" in answer


def test_every_route_takes_a_gzipped_body(service):
    def send(method, url, **body):
        plain = httpx.Request(method, url, **body)
        headers = {"Content-Type": plain.headers["content-type"], "Content-Encoding": "gzip"}
        packed = gzip.compress(plain.read())
        return service.client.request(method, url, content=packed, headers=headers)

    files = [("files", file) for file in in_folders(*stripes(4, seed=0))]
    assert send("POST", "/train?name=gzipped&wait=true", files=files).status_code == 200
    assert send("PUT", "/models/gzipped/current", json={"version": 1}).status_code == 200
    assert (
        labels_in(send("POST", "/predict?model=gzipped", json=json.loads(SAMPLES)).text) == LABELS
    )


def test_allow_names_every_method_of_a_path(service):
    assert service.client.post("/jobs/any").headers["allow"] == "GET, DELETE"
    assert service.client.get("/predict").headers["allow"] == "POST"


def test_a_query_that_a_route_does_not_know_is_refused(service, striped):
    assert "`limt`" in detail(service.client.get("/models?limt=1"), 422)
    assert "`version`" in detail(service.client.delete(f"/models/{striped}?version=1"), 422)
    assert service.client.get("/models?limit=1").status_code == 200


@pytest.mark.parametrize(
    ("accept", "wanted"),
    [
        ("", "application/json"),
        ("text/html", "application/json"),
        ("image/*", "image/png"),
        ("*/*, image/png", "image/png"),
        ("image/png, application/json", "image/png"),
        ("image/png;q=0.1, application/json", "application/json"),
        ("application/json; Q=0.5, image/png;q=0.9", "image/png"),
        ("image/png;q=0", "application/json"),
        ("application/json;q=0, */*", "image/png"),
        ("image/*, image/png;q=0.2, */*;q=0.3", "application/json"),
    ],
)
def test_accept_is_weighed(accept, wanted):
    request = Request({"type": "http", "headers": [(b"accept", accept.encode())]})
    assert preferred_type(request, "application/json", "image/png") == wanted


def test_pipelined_requests_are_answered_and_an_idle_connection_is_closed(service):
    address = "127.0.0.1", int(service.url.rpartition(":")[2])
    with socket.create_connection(address, timeout=50) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3)
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 3
