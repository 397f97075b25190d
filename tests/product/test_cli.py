import csv
import io
import json
import os
import pty
import re
import resource
import socket
import subprocess
import sys
import termios
from importlib import import_module

import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks.people import lfw
from tensormachines.app.cli.fields import LABELLING, READING
from tensormachines.app.cli.forms import form_parts
from tensormachines.app.cli.uploads import gather
from tests.product.examples import SCRIPTS, clean_environment, train_on_photos, write_portraits
from tests.shared_data import shared_file, shared_networks

COMMAND = str(SCRIPTS / "tensormachines")


@pytest.fixture
def run(service, folder):
    def command(*words, code=0, settings=None, **options):
        done = subprocess.run(
            [COMMAND, *words],
            cwd=folder,
            env=clean_environment(**{"url": service.url} | (settings or {})),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            | ({} if "input" in options else {"stdin": subprocess.DEVNULL})
            | options,
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        if "--csv" in words:
            return list(csv.DictReader(io.StringIO(done.stdout)))
        return json.loads(done.stdout) if "--json" in words else (done.stdout or "") + done.stderr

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


def test_renaming_retraining_and_keeping_a_threshold(run, service, folder):
    train_on_photos(service, folder, "cli-old")
    assert "Renamed cli-old to cli-new" in run("models", "cli-old", "--rename", "cli-new")
    assert "3: bob, eve, kim" in run("models", "cli-new", "--rename-class", "ann", "kim")
    assert run("retrain", "cli-new", "--algorithm=stm", "--json")["report"]["algorithm"] == "stm"
    assert "above -7.500" in run("models", "cli-new", "--threshold", "-7.5")
    assert service.client.get("/models/cli-new").json()["threshold"] == -7.5
    assert "-7.500, in place of" in run("retrain", "cli-new", "--algorithm=stm")
    assert run("models", "cli-new", "--reset-threshold", "--json")["kept"] is None


def test_samples_are_listed_saved_and_changed(run, service, folder):
    run("train", "photos", "--name", "cli-samples")
    assert "1 relabelled" in run("samples", "cli-samples", "--relabel", "../=x", "1")
    assert "6 set aside" in run("samples", "cli-samples", "--label", "bob", "--set-aside")
    assert "is still served" in run("samples", "cli-samples", "2", "--bring-back")
    rows = run("samples", "cli-samples", "--in-use", "--csv")
    assert [row["label"] for row in rows] == ["../=x", *["ann"] * 5, *["eve"] * 6]
    run("samples", "cli-samples", "1", "2", "--save", "out/side")
    saved = sorted(path.relative_to(folder).as_posix() for path in folder.glob("out/**/*.png"))
    assert saved == ["out/side/%2E.%2F=x/1.png", "out/side/ann/2.png"]
    assert np.array_equal(Image.open(folder / saved[1]), Image.open(folder / "photos/ann/2.png"))
    assert "give their ids" in run("samples", "cli-samples", "--erase", "--yes", code=2)
    assert "6 erased" in run("samples", "cli-samples", "--not-in-use", "--erase", "--yes")
    assert service.client.get("/models/cli-samples/samples").json()["total"] == 12


def test_evaluating_and_moving_a_model(run, service, folder):
    train_on_photos(service, folder, "cli-home")
    (folder / "zoe").rename(folder / "photos/zoe")
    printed = run("evaluate", "photos", "--model", "cli-home")
    assert re.search(r"anomalies among them +3\n", printed)
    assert re.search(r"eve +6 +100\.0% +100\.0%", printed)

    assert "cli-home-v1.zip" in run("export", "cli-home", "--samples")
    assert "exists already" in run("export", "cli-home", code=2)
    assert "--name" in run("import", "cli-home-v1.zip", code=1)
    (folder / "cli-home-v1.zip").rename(folder / "cli-away-v1.zip")
    assert "Imported cli-away:1" in run("import", "cli-away-v1.zip")
    home, away = (
        run("predict", "photos", f"--model=cli-{one}", "--csv") for one in ("home", "away")
    )
    assert home == away and home[0]["label"] == "ann"


def test_piped_input_and_a_question_as_its_flag(run):
    rows = [f"{at % 7}.5,{'ab'[at % 2]},{'xyz'[at % 3]}" for at in range(30)]
    table = "\n".join(["size,shape,colour", *rows]).replace(",a,", ",=a,")
    asked = run("train", "-", input=table, code=1)
    assert "--label-column shape | --label-column colour | --label-column none" in asked
    run("train", "/dev/stdin", "--label-column", "shape", "--name", "cli-piped", input=table)
    answers = run("predict", "-", "--model", "cli-piped", "--csv", input=table)
    assert len(answers) == 30
    assert {answer["label"] for answer in answers} <= {"'=a", "b"}
    assert "Nothing was piped" in run("train", "-", input="", code=2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and prlimit")
def test_a_full_disk_is_exit_code_3(run, start_service, folder):
    service = start_service()
    train_on_photos(service, folder, "full")
    there = {"settings": {"url": service.url}, "code": 3}
    assert "No space" in run("export", "full", "/dev/full", **there)
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert "disk is full" in run("models", stdout=full, **there)
    for worker in psutil.Process(service.process.pid).children():
        worker.rlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    assert "disk is full" in run("train", "photos", **there)


def test_faces_and_the_warning_of_a_missing_network(run, start_service, folder, tmp_path):
    shared_file("photos/lfw_people.zip"), shared_networks()
    albums = dict(zip(("ann", "bob", "kim"), lfw(part="development").values(), strict=False))
    for who, photos in albums.items():
        (folder / "team" / who).mkdir(parents=True)
        for at, photo in enumerate(photos[:3]):
            (folder / "team" / who / f"{at}.jpg").write_bytes(photo)
    offline = {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    there = {"url": start_service(env=offline, networks=tmp_path / "networks").url}
    assert run("train", "team/ann", "team/bob", settings=there).startswith("Warning: ")

    (tmp_path / "networks").symlink_to(shared_networks())
    (folder / "team/ann/odd.jpg").write_bytes(next(iter(lfw("strangers").values()))[0])
    printed = run("train", "team/ann", "team/bob", "--name", "team", settings=there)
    assert re.search(r"odd\.jpg .* labelled ann but looks like nobody known", printed)
    assert "nobody known" in run("samples", "team", "--suspect", settings=there)
    printed = run("predict", "team/kim/0.jpg", "--model", "team", settings=there)
    assert re.search(r"kim/0\.jpg +\d\.\d+ +unknown +(ann|bob) ", printed)
    assert "the same person" in run("verify", "team/kim/0.jpg", "team/kim/1.jpg", settings=there)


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


def test_a_progress_bar_is_drawn_on_a_terminal_while_the_service_is_silent(folder):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = clean_environment(url=f"127.0.0.1:{silent.getsockname()[1]}")
        command = subprocess.Popen([COMMAND, "train", folder / "photos"], env=env, stderr=terminal)
        os.close(terminal)
        drawn = b""
        while not re.search(rb"100% \S+ uploading", drawn):
            drawn += os.read(screen, 4096)
    assert command.wait() == 3
    os.close(screen)


@pytest.mark.parametrize("name", ["train", "predict", "evaluate", "verify", "retrain"])
def test_each_field_of_a_request_is_a_flag(name):
    command = import_module(f"tensormachines.app.cli.{name}")
    without_effect = {
        "predict": {"groups", *LABELLING},
        "evaluate": {"groups"},
        "retrain": {"groups", *LABELLING, *READING} - {"crop"},
    }
    fields = command.request_schema().model_fields.keys() - {"name", "model", "wait"}
    assert sorted(command.FIELDS) == sorted(fields - without_effect.get(name, set()))


def test_packed_and_loose_pictures_are_read_alike(run, folder):
    for label, count in (('5" nail', 40), ("Zoë", 3)):
        write_portraits(folder / "parts" / label, label, range(count))
    (folder / 'parts/5" nail/38.md').write_text("Ends the run of pictures.")
    names = [name for _, (name, _) in form_parts(gather([folder / "parts"]), print)]
    assert names[:2] == ["The upload", 'parts/5" nail/38.md'] and len(names) == 13
    job = run("train", "parts", "--masks", "false", "--features=raw", "--name=cli-5", "--json")
    assert job["report"]["classes"] == ['5" nail', "Zoë"]
    sources = [row["source"] for row in run("predict", "parts", "--model=cli-5", "--csv")]
    assert sources == sorted(str(one.relative_to(folder)) for one in folder.glob("parts/*/*.png"))


def test_hidden_files_are_listed_but_never_sent(run, folder):
    (folder / "photos/.git").mkdir()
    for name in (".env", ".git/config"):
        (folder / "photos" / name).write_text("secret")
    (folder / "photos/ann/.#lock").symlink_to("nowhere")
    assert not any(b"secret" in part.read() for _, (_, part) in form_parts(gather([folder]), id))
    assert "Skipped 3: photos/.env (A system file.)" in run("train", "photos", "--features=raw")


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
        assert "secret" not in run("models", "--url", f"me:secret@{url}", code=3)
    assert "secret" not in run("models", settings={"api_key": "secret\nkey"}, code=2)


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
    assert not {"httpx", "tqdm", "scipy", "sklearn", "skimage"} & set(loaded)


def test_clients_import_nothing_that_they_do_not_need(run, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    printed = run("train", "nowhere", "--rank", "2", code=2)
    assert re.search(r"\| +httpx$", printed, re.MULTILINE)
    assert not re.search(r"\| +(numpy|pydantic|tqdm|uvicorn)$", printed, re.MULTILINE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that takes any bytes as a name")
def test_a_file_name_that_is_not_text_is_named(run, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.png")).touch()
    assert "not UTF-8" in run("train", str(tmp_path), code=2)


def test_a_key_for_prediction_is_told_to_name_the_model(run, start_service):
    settings = {"url": start_service(predict_key="guest").url, "api_key": "guest"}
    assert "--model" in run("predict", "photo.png", code=4, settings=settings)
