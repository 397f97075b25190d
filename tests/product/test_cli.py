import json
import os
import pty
import re
import resource
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from tests.product.examples import SCRIPTS, clean_environment, train_on_photos, write_portraits
from tests.service import Service

COMMAND = str(SCRIPTS / "tensormachines")


@pytest.fixture
def run(service, folder):
    def command(*words, code=0, settings=None, **options):
        done = subprocess.run(
            [COMMAND, *words],
            cwd=folder,
            env=clean_environment(**{"url": service.url} | (settings or {})),
            **{"capture_output": True, "text": True, "stdin": subprocess.DEVNULL} | options,
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout) if "--json" in words else done.stdout + done.stderr

    return command


def test_train_then_predict(run, service, folder):
    printed = run("train", "photos", "--name", "cli-people", "--algorithm", "stm", "--rank", "2")
    assert "cli-people:1" in printed
    assert "3: ann, bob, eve" in printed
    assert service.client.get("/models/cli-people").json()["report"]["params"]["rank"] == 2

    table = run("predict", "photo.png", "photos/eve", "--model", "cli-people")
    assert re.search(r"photo\.png +ann +\d+\.\d%", table)
    assert len(re.findall(r"photos/eve/\d\.png +eve", table)) == 6
    files = {"files": ("photo.png", (folder / "photo.png").read_bytes())}
    over_http = service.client.post("/predict?model=cli-people&top_k=2", files=files).json()
    assert run("predict", "photo.png", "--model=cli-people", "--top-k=2", "--json") == over_http


def test_keeping_a_model_up(run, service, folder):
    train_on_photos(service, folder, "cli-kept")
    added = run("train", "zoe", "--add-to", "cli-kept", "--labels", "Zoë/2", "--json")
    assert added["report"]["classes"] == ["Zoë/2", "ann", "bob", "eve"]
    assert re.search(r"cli-kept +2 .* 21 +4", run("models"))
    assert run("models", "cli-kept", "--serve", "1", "--json")["version"] == 1
    assert re.search(r"cli-kept +1 .* yes", run("models", "cli-kept"))
    assert "Erased cli-kept:2" in run("models", "cli-kept", "--remove", "Zoë/2", "--yes")
    assert "--yes" in run("models", "cli-kept", "--delete", code=2)
    assert "no model" not in run("models", "cli-kept")
    run("models", "cli-kept", "--delete", "--yes")
    assert "no model" in run("models", "cli-kept", code=1)


def test_the_suspects_of_a_one_class_model_are_named(run, service):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    rows[7] += 40
    assert service.train("cli-normal", rows)["report"]["suspects"][0]["index"] == 7
    assert "stands far from the other samples" in run("models", "cli-normal")


def test_linked_class_folders_and_more_files_than_may_be_open(run, folder):
    write_portraits(folder / "elsewhere", "kim", range(100))
    (folder / "photos/kim").symlink_to(folder / "elsewhere")
    job = run(
        *("train", str(folder / "photos"), "--algorithm=lls-tstm", "--features=raw", "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50)),
    )
    assert job["report"]["class_counts"] == [6, 6, 6, 100]


def test_labels_are_printed_as_text(run, service, folder):
    samples = np.random.default_rng(0).normal(size=(8, 3, 3))
    service.train("cli-text", samples, ["[red]x:smile:", "a\x1b[2Jb"] * 4)
    printed = run("models", "cli-text")
    assert "[red]x:smile:" in printed
    assert "a\\x1b[2Jb" in printed


def test_a_progress_bar_is_drawn_on_a_terminal(service, folder):
    screen, terminal = pty.openpty()
    env = clean_environment(url=service.url) | {"TERM": "xterm"}
    subprocess.run([COMMAND, "train", folder / "photos"], env=env, stderr=terminal, check=True)
    os.close(terminal)
    drawn = os.read(screen, 4096)
    os.close(screen)
    assert b"uploading" in drawn


def test_exit_codes(run, folder):
    assert "nowhere" in run("train", "nowhere", code=2)
    assert "`port`" in run("serve", "--port", "many", code=2)
    assert "`algorithm`" in run("train", "photos", "--algorithm", "magic", code=1)
    (folder / "photos/ann/1.png").write_bytes((folder / "photo.png").read_bytes()[:90])
    assert "ann/1.png" in run("train", "photos", code=1)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unanswered.getsockname()[1]}"
        assert "tensormachines serve" in run("models", "--url", url, code=3)


def test_the_key_and_a_photo_with_no_face(run, start_service, folder):
    from skimage.data import astronaut

    locked = {"url": start_service(api_key="secret").url}
    assert "--key" in run("models", settings=locked, code=4)
    locked["api_key"] = "secret"
    for turn in range(3):
        Image.fromarray(astronaut()).rotate(3 * turn).save(folder / f"IMG_{turn}.jpg")
    run("train", "IMG_0.jpg", "IMG_1.jpg", "IMG_2.jpg", settings=locked)
    Image.new("L", (300, 200), 90).save(folder / "wall.png")
    printed = run("predict", "IMG_1.jpg", "wall.png", settings=locked, code=1)
    assert re.search(r"IMG_1\.jpg .* normal +\d+x\d+ at", printed)
    assert "No face was found in wall.png" in printed


def test_serve_imports_nothing_that_it_does_not_need():
    script = "import sys, tensormachines.app.cli.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "uvicorn" in loaded
    assert not {"httpx", "rich", "scipy", "sklearn", "skimage"} & set(loaded)


def test_the_demo_prints_right_answers_and_stays_up(tmp_path):
    with Service(tmp_path, [sys.executable, "-m", "tensormachines.app.cli", "demo"]) as demo:
        deadline = time.monotonic() + 240
        while "The console is at" not in demo.log:
            assert time.monotonic() < deadline, demo.log
            time.sleep(0.1)
        answers = re.findall(r"test/(\d)/\d+\.png +(\d) ", demo.log)
        assert len(answers) == 10, demo.log
        assert sum(truth == label for truth, label in answers) >= 9
        assert f"The console is at {demo.url}/" in demo.log
        assert demo.client.get("/models/demo-digits").json()["report"]["test"]["accuracy"] > 0.97
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) in (0, 130)
        assert "Traceback" not in demo.log


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that takes any bytes as a name")
def test_a_file_name_that_is_not_text_is_named(run, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.png")).touch()
    assert "not UTF-8" in run("train", str(tmp_path), code=2)


def test_a_key_for_prediction_is_told_to_name_the_model(run, start_service):
    settings = {"url": start_service(predict_key="guest").url, "api_key": "guest"}
    assert "--model" in run("predict", "photo.png", code=4, settings=settings)
