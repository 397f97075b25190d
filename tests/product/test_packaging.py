import ast
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions

import numpy as np
import pytest
from PIL import Image
from skimage import data

from benchmarks.datasets import NETWORKS
from tests.jobs.helpers import png, post
from tests.product.examples import SCRIPTS, program, train_on_photos
from tests.service import ROOT, Service


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy to build from, in which nothing is left over from earlier builds."""
    copy = tmp_path_factory.mktemp("source")
    leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    for name in ("app", "core", "src"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=leftovers)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of the source archive, so that both are known to be whole."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, source)
    return next(dist.glob("*.whl"))


@pytest.fixture
def git_url(source):
    git = (program("git"), "-C", source, "-c", "user.name=Test", "-c", "user.email=test@localhost")
    for command in ("init", "add app core src/tensormachines pyproject.toml README.md"):
        run(*git, *command.split())
    run(*git, "commit", "--no-gpg-sign", "--message", "Everything")
    return f"git+{source.as_uri()}"


def test_the_wheel_holds_every_file_and_no_other(source, wheel):
    files = (path for name in ("app", "core") for path in (source / name).rglob("*"))
    expected = {path.relative_to(source).as_posix() for path in files if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"tensormachines/{name}" for name in {*expected, "__init__.py", "py.typed"}}


def test_every_imported_library_is_a_dependency(source):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {name for line in requirements for name in re.findall(r"[\w-]+", line)}
    imported = set()
    for path in source.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", alias.name) for alias in node.names]
                imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"tensormachines"}:
        assert {name.lower().replace("_", "-") for name in providers[module]} & declared, module


def check_real_photos(service):
    """With whichever networks can be had, since their graphs are built from the package's files."""
    photos = {"cat": data.chelsea(), "cup": data.coffee(), "eileen": data.astronaut()}
    files = [
        (f"{label}/{turn}.png", png(np.asarray(Image.fromarray(photo).rotate(4 * turn))))
        for label, photo in photos.items()
        for turn in range(3)
    ]
    for name, trained, asked in (("things", (0, 1, 3, 4), 5), ("person", (6, 7), 8)):
        report = service.train(name, [files[at] for at in trained])["report"]
        (answer,) = post(service, f"/predict?model={name}", [files[asked]]).json()["predictions"]
        assert answer["label"] == "cup" if name == "things" else answer["box"]
    assert report["params"]["features"] == "face" or report["warnings"]


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_it_installs_and_runs_outside_the_checkout(origin, request, tmp_path, folder, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    # The libraries are borrowed, which needs no network; the editable install is not among them.
    (next(home.glob("lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    install = ("install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", *install, request.getfixturevalue(origin), cwd=tmp_path)

    for name in ("app.py", "core.py"):
        (folder / name).write_text("raise SystemExit('the user has modules of these names too')")
    store = tmp_path / "store"
    command = ["sh", "-c", 'cd "$0" && exec "$1" serve', folder, home / "bin/tensormachines"]
    with Service(store, command, networks=NETWORKS) as service:
        train_on_photos(service, folder, "installed")
        check_real_photos(service)
        for path in ("/", "/console/ui/dom.js", "/console/digits.zip", "/docs"):
            assert service.client.get(path).status_code == 200
    script = (
        "import sys, tensormachines as tm; tm.STM();"
        "print(tm.load('installed', sys.argv[1]).predict('photo.png')[0]['label'], tm.__file__)"
    )
    label, origin_file = run(python, "-c", script, store, cwd=folder).split(maxsplit=1)
    assert label == "ann"
    assert origin_file.startswith(str(home))


def test_uvicorn_runs_it_from_the_checkout(tmp_path, folder):
    with Service(tmp_path / "store", [SCRIPTS / "uvicorn", "app.main:app", "--port=0"]) as service:
        assert train_on_photos(service, folder, "plain")["report"]["n_samples"] == 18
