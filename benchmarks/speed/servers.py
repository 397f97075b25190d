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
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.speed.measure import cpu_seconds

BENCHMARKS = Path(__file__).parents[1]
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
        self._process, self._port = process, port
        self._socket = None

    def send(self, post):
        self._socket = self._socket or socket.create_connection(("127.0.0.1", self._port))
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

    def first_answer(self, post):
        """Also renews a connection that the server closed while it was idle."""
        deadline = time.monotonic() + 60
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


def product(store):
    """As a user starts it, with a key to check and metrics to keep."""
    port = _free_port()
    command = [sys.executable, "-m", "tensormachines.app.cli", "serve", "--store", store]
    return _running([*command, "--port", port], port, TENSORMACHINES_API_KEY=KEY)


def lbph(folder, pictures, labels):
    np.savez(folder / "lbph.npz", X=pictures, y=labels)
    port = _free_port()
    return _running(
        [sys.executable, "-m", "benchmarks.speed.lbph_server", folder / "lbph.npz", port], port
    )


def _mlserver_programs():
    home = Path(os.environ.get("MLSERVER_VENV", BENCHMARKS.parent / "build" / "mlserver"))
    if not (home / "bin" / "mlserver").exists():
        venv.create(home, with_pip=True)
        requirements = BENCHMARKS / "requirements-mlserver.txt"
        subprocess.run([home / "bin" / "pip", "install", "-q", "-r", requirements], check=True)
    return home.absolute() / "bin"


def prepare_mlserver(folder, samples, codes):
    """A scikit-learn linear model, one plane a class, pickled by MLServer's own scikit-learn."""
    folder.mkdir()
    np.savez(folder / "set.npz", X=samples.reshape(len(samples), -1).astype(np.float32), y=codes)
    python = _mlserver_programs() / "python"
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
    command = [_mlserver_programs() / "mlserver", "start", folder]
    return _running(command, port, OPENBLAS_NUM_THREADS="1", OTEL_SDK_DISABLED="true")
