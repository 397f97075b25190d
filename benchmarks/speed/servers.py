"""Starting the product and its peers on loopback, and sending them ready-made requests."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.datasets import NETWORKS
from benchmarks.peers import environments
from benchmarks.speed.measure import cpu_seconds
from tensormachines.app.resources import cpu_quota

KEY = "benchmark"

_FIT_LINEAR_MODEL = """
import joblib, numpy, sklearn.linear_model
data = numpy.load("set.npz")
joblib.dump(sklearn.linear_model.RidgeClassifier().fit(data["X"], data["y"]), "model.joblib")
"""


class Post(NamedTuple):
    path: str
    body: bytes
    content_type: str = "application/json"


class Server:
    """A process on one kept-alive connection. A request goes in one write, as curl sends it."""

    def __init__(self, process, port):
        self.pid = process.pid
        self._process, self.port = process, port
        self._socket = None

    def send(self, post):
        self._socket = self._socket or socket.create_connection(("127.0.0.1", self.port))
        head = (
            f"POST {post.path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
            f"Content-Type: {post.content_type}\r\nContent-Length: {len(post.body)}\r\n\r\n"
        )
        self._socket.sendall(head.encode() + post.body)
        with http.client.HTTPResponse(self._socket) as response:
            response.begin()
            body = response.read()
        if response.status != 200:
            raise http.client.HTTPException(f"{response.status}: {body[:300]}")
        return body

    def wait_until_listening(self):
        while self._socket is None and self._process.poll() is None:
            with contextlib.suppress(ConnectionError):
                self._socket = socket.create_connection(("127.0.0.1", self.port))
            time.sleep(0.005)

    def first_answer(self, post, seconds=60):
        """Also renews a connection that the server closed while it was idle."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self.send(post)
            except (ConnectionError, http.client.HTTPException):
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise
                self._socket = None
                time.sleep(0.005)


def timed(work, items, threads, cpu=time.process_time):
    """Seconds for all the items, by the clock and of CPU."""
    with ThreadPoolExecutor(threads) as pool:
        started = time.perf_counter(), cpu()
        list(pool.map(work, items))
        return np.subtract((time.perf_counter(), cpu()), started)


def seconds_a_photo(service, model, photos, batch, clients):
    """The bodies are made beforehand, since the client shares the cores."""
    local, requests = threading.local(), []
    for start in range(0, len(photos), batch):
        files = [("files", ("photo.jpg", photo)) for photo in photos[start : start + batch]]
        request = httpx.Request("POST", service.url, files=files)
        requests.append((request.read(), {"Content-Type": request.headers["Content-Type"]}))

    def send(request):
        if not hasattr(local, "connection"):
            local.connection = http.client.HTTPConnection(service.url.removeprefix("http://"))
        local.connection.request("POST", f"/predict?model={model}", *request)
        response = local.connection.getresponse()
        assert response.read() and response.status == 200

    return timed(send, requests, clients, lambda: cpu_seconds(service.process.pid)) / len(photos)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def _running(command, port, **env):
    env["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
    env["TENSORMACHINES_NETWORKS"] = str(NETWORKS)
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | env, stdout=log, stderr=log
        )
        try:
            yield Server(process, port)
        except (ConnectionError, http.client.HTTPException):
            log.seek(0)
            print(log.read()[-2000:], file=sys.stderr)
            raise
        finally:
            process.terminate()
            process.wait()


def command_line(server, *words):
    """Runs a command against the product, as a user does."""
    env = {"TENSORMACHINES_API_KEY": KEY, "TENSORMACHINES_URL": f"http://127.0.0.1:{server.port}"}
    command = [sys.executable, "-m", "tensormachines.app.cli", *map(str, words)]
    subprocess.run(command, env=os.environ | env, check=True, capture_output=True)


def product(store):
    """As a user starts it, with a key to check and metrics to keep."""
    port = _free_port()
    command = [sys.executable, "-m", "tensormachines.app.cli", "serve", "--store", store]
    return _running([*command, "--port", port], port, TENSORMACHINES_API_KEY=KEY)


def lbph(folder, pictures, labels):
    np.savez(folder / "lbph.npz", X=pictures, y=labels)
    port = _free_port()
    return _running(
        [sys.executable, "-m", "benchmarks.peers.lbph_server", folder / "lbph.npz", port], port
    )


def peer(name, model_file, folder=None):
    """One of benchmarks/peers, which first learns from the folder if one is given."""
    python, port = environments.programs(environments.ENVIRONMENTS[name]) / "python", _free_port()
    command = [python, "-m", "benchmarks.peers.server", name, port, model_file, cpu_quota()]
    variables = environments.variables(name) | {"HF_HUB_OFFLINE": "1"}
    return _running([*command, *filter(None, [folder])], port, **variables)


def prepare_mlserver(folder, samples, codes):
    """A scikit-learn linear model, one plane a class, pickled by MLServer's own scikit-learn."""
    folder.mkdir()
    np.savez(folder / "set.npz", X=samples.reshape(len(samples), -1).astype(np.float32), y=codes)
    python = environments.programs("mlserver") / "python"
    subprocess.run([python, "-W", "ignore", "-c", _FIT_LINEAR_MODEL], cwd=folder, check=True)
    model = {"name": "faces", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(json.dumps(model))


def mlserver(folder):
    """Its fastest set-up: no workers, metrics, tracing, gzip or access log; one BLAS thread."""
    port = _free_port()
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": _free_port(),
        "debug": False,
        "parallel_workers": 0,
        "metrics_endpoint": None,
        "gzip_enabled": False,
        "metrics_dir": str(folder / "metrics"),
        "environments_dir": str(folder / "environments"),
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    command = [environments.programs("mlserver") / "mlserver", "start", folder]
    return _running(command, port, OPENBLAS_NUM_THREADS="1", OTEL_SDK_DISABLED="true")
