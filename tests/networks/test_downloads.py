"""Each case is a process of its own, since the hub's client reads its variables once."""

import hashlib
import json
import os
import subprocess
import sys

import pytest

from tensormachines.app.networks.catalogue import DINOV2, SFACE, YUNET
from tests.networks.hub import Hub
from tests.shared_data import shared_networks

CONTENT = bytes(range(256)) * 4096
FETCH = f"""
import json, sys
from tensormachines.app.networks import files, hub
from tensormachines.app.networks.catalogue import Weights
from tensormachines.core.errors import NetworkError

hub.ANSWER_SECONDS = float(sys.argv[1])
sha256 = "{hashlib.sha256(CONTENT).hexdigest()}"
weights = Weights("Toy", "testing", "someone/toy", "toy.bin", {len(CONTENT)}, sha256, "MIT")
told = []
try:
    answer = str(files.fetch(weights, lambda *step: told.append(step)))
except NetworkError as error:
    answer = str(error)
print(json.dumps([answer, told]))
"""


def python(hub, home, *arguments, **variables):
    env = os.environ | hub.environment(home) | variables
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)


def fetch(hub, home, patience=60, **variables):
    done = python(hub, home, "-c", FETCH, str(patience), **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_download_shows_progress_is_kept_and_is_mended(tmp_path):
    with Hub({"toy.bin": CONTENT}) as hub:
        path, told = fetch(hub, tmp_path)
        assert (tmp_path / path).read_bytes() == CONTENT
        assert [told[0], told[-1]] == [["downloading Toy (1.0 MB)", share] for share in (0, 1)]
        assert {request[1] for request in hub.requests} == {"/someone/toy/resolve/main/toy.bin"}
        assert not any("agent/" in str(request[2]) for request in hub.requests)

        hub.requests.clear()
        assert fetch(hub, tmp_path) == [path, []]
        assert not hub.requests

        (tmp_path / path).write_bytes(CONTENT[::-1])
        assert (tmp_path / fetch(hub, tmp_path)[0]).read_bytes() == CONTENT


def test_another_file_under_the_same_name_is_refused(tmp_path):
    with Hub({"toy.bin": CONTENT[::-1]}) as hub:
        assert "wrong checksum" in fetch(hub, tmp_path)[0]


def test_the_folder_comes_first_and_offline_mode_asks_nothing(tmp_path):
    (tmp_path / "toy.bin").write_bytes(CONTENT)
    folder = {"TENSORMACHINES_NETWORKS": str(tmp_path)}
    with Hub({"toy.bin": CONTENT}) as hub:
        assert fetch(hub, tmp_path / "home", **folder)[0] == str(tmp_path / "toy.bin")
        (tmp_path / "toy.bin").write_bytes(CONTENT[:-1])
        message = fetch(hub, tmp_path / "home", HF_HUB_OFFLINE="1", **folder)[0]
        assert not hub.requests
    for part in (
        "toy.bin is unreadable or has the wrong checksum",
        "HF_HUB_OFFLINE",
        "--to FOLDER",
    ):
        assert part in message


def test_a_silent_hub_is_waited_for_once(tmp_path):
    with Hub({}, silent=True) as hub:
        assert "did not answer" in fetch(hub, tmp_path, patience=1)[0]
        hub.requests.clear()
        assert "did not answer" in fetch(hub, tmp_path)[0]
        assert not hub.requests


def test_the_command_fills_a_folder_with_what_it_can_get(tmp_path):
    served = {one.file: (shared_networks() / one.file).read_bytes() for one in (YUNET, SFACE)}
    command = ("-m", "tensormachines.app.cli", "networks")
    with Hub(served) as hub:
        listed = python(hub, tmp_path, *command)
        assert listed.stdout.count("not on this machine") == 3 and not hub.requests
        done = python(hub, tmp_path, *command, "--to", tmp_path / "folder", "--json")
    assert done.returncode == 1 and "DINOv2" in done.stderr and "404" in done.stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "folder").iterdir()} == served
    paths = {row["file"]: row["path"] for row in json.loads(done.stdout)["networks"]}
    assert paths[DINOV2.file] is None and paths[YUNET.file] == str(tmp_path / "folder" / YUNET.file)


@pytest.mark.parametrize("module", ["tensormachines.app.main", "tensormachines.app.jobs.worker"])
def test_a_service_that_uses_no_network_imports_nothing_for_them(module):
    libraries = {"onnx", "onnxruntime", "huggingface_hub"}
    code = f"import sys, {module}; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
