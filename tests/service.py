"""The service as a real process, on a free port of its own."""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

ROOT = Path(__file__).parents[1]
SERVE = (sys.executable, "-c", "from tensormachines.app.server import serve; serve()")


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npz_bytes(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


class Service:
    """Settings are given by name, as in Service(store, workers=2, api_key="secret").

    `command` may be any way to start it that takes port 0 and logs the address that it got.
    """

    def __init__(self, store, command=SERVE, env=None, **settings):
        self.store = Path(store)
        self._command = command
        self._settings = {"store": store, "port": 0, "workers": 1} | settings
        self._env = env or {}
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = self.client = self.url = None

    def start(self):
        """Also starts it again after stop() or kill(), on a new port."""
        env = {key: value for key, value in os.environ.items() if "TENSORMACHINES_" not in key}
        env |= {
            f"TENSORMACHINES_{name.upper()}": str(value)
            for name, value in self._settings.items()
            if value is not None
        }
        logged = len(self.log)
        self.process = subprocess.Popen(
            self._command, env=env | self._env, cwd=ROOT, stdout=self._log, stderr=self._log
        )
        deadline = time.monotonic() + 120
        while not (found := re.search(r"running on http://\S+:(\d+)", self.log[logged:])):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The service did not start:\n{self.log[logged:]}")
            time.sleep(0.01)
        self.url = f"http://127.0.0.1:{found[1]}"
        key = self._settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False)
        return self

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        """SIGKILL, to the serving process alone."""
        self.process.kill()
        self.process.wait()
        if self.client:
            self.client.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def train(self, name, samples, labels=None, **options):
        """Train on arrays, or on a list of (file name, bytes). Returns the job that succeeded."""
        if isinstance(samples, np.ndarray):
            arrays = {"X": samples} if labels is None else {"X": samples, "y": np.asarray(labels)}
            samples = [("set.npz", npz_bytes(**arrays))]
        response = self.client.post(
            "/train?wait=true",
            files=[("files", file) for file in samples],
            data={"name": name} | options,
        )
        assert response.status_code == 200, response.text
        return response.json()

    def predict(self, model, samples, **query):
        """The predictions for an array of samples."""
        response = self.client.post(
            "/predict",
            params={"model": model} | query,
            content=npy_bytes(samples),
            headers={"Content-Type": "application/x-npy"},
        )
        assert response.status_code == 200, response.text
        return response.json()["predictions"]

    def wait(self, job_id, until=("succeeded", "failed", "cancelled"), seconds=120):
        deadline = time.monotonic() + seconds
        while (job := self.client.get(f"/jobs/{job_id}").json())["status"] not in until:
            assert time.monotonic() < deadline, job
            time.sleep(0.02)
        return job
