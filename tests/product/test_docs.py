"""The examples of each page run in order, against a real service that has a model `faces`.

`sh` and `python` blocks run, unless the line before is <!-- not run -->. Commands that install
or start something are passed over. The files that examples may name are in examples.py.

Every page runs without the pretrained networks. The pages on photos run again with them, and only
then do the blocks after <!-- needs the networks --> run.
"""

import os
import re
import subprocess
import sys

import pytest

from tests.product import examples as files
from tests.service import ROOT
from tests.shared_data import shared_dinov2, shared_file, shared_networks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?:<!-- ([\w ]+) -->\s*)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(
    r"^(\w+=\S* +)*(\S*/)?(make|pip|git|docker|uvicorn|dask|tensormachines (serve|demo)"
    r"|python3? -m (benchmarks|pip|venv|build))\b.*",
    re.MULTILINE,
)
# What the pages on photos must print with the networks.
PRINTED = {
    "faces.md": ['"label":"ann"', '"same":true'],
    "attendance.md": ["features +face", "Present: ann bob\nStrangers in: today/3.jpg"],
    "line.md": ["features +photo", r'"is_anomaly":true,"regions":\[\{', "\nreject\n"],
}


def examples(page, networks=False):
    for mark, language, code in BLOCK.findall(page.read_text()):
        if language == "sh":
            code = SET_UP.sub("", code.replace("\\\n", " "))
        runs = {"": True, "not run": False, "needs the networks": networks}[mark]
        if language in ("sh", "python") and runs and re.search(r"^[^#\s]", code, re.M):
            yield language, code


def run_examples(page, service, folder, env, networks=False):
    """Returns what they printed."""
    files.program("curl")
    (folder / ".curlrc").write_text('fail-with-body\nsilent\nshow-error\nnoproxy = "*"\n')
    env = files.clean_environment(url=service.url) | env | {"CURL_HOME": str(folder)}
    env |= {"PATH": f"{files.SCRIPTS}{os.pathsep}{env['PATH']}", "no_proxy": "*"}
    blocks, printed = list(examples(page, networks)), ""
    for language, runner in (("sh", ["bash", "-exo", "pipefail"]), ("python", [sys.executable])):
        code = "\n".join(code for kind, code in blocks if kind == language)
        code = re.sub(r"(localhost|127\.0\.0\.1):8000", service.url.removeprefix("http://"), code)
        (folder / "example").write_text(code)
        done = subprocess.run(
            [*runner, "example"],
            cwd=folder,
            env=env,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            errors="replace",
        )
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
        printed += done.stdout + "\n"
    return printed


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_the_examples_run(page, start_service, folder):
    no_networks = {"HF_HOME": str(folder / "empty")}
    service = start_service(folder / "models_store", env=no_networks)
    files.train_on_photos(service, folder, "faces")
    files.write_people(folder, files.portrait)
    run_examples(page, service, folder, no_networks)


@pytest.mark.parametrize("name", PRINTED)
def test_the_pages_on_photos_do_what_they_say(name, start_service, folder):
    (page,) = [page for page in PAGES if page.name == name]
    shared_dinov2()
    shared_file("photos/lfw_people.zip")
    service = start_service(networks=shared_networks())
    files.write_people(folder, files.real_photo)
    printed = run_examples(page, service, folder, {}, networks=True)
    assert [text for text in PRINTED[name] if not re.search(text, printed)] == [], printed


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """The file and the anchor, which may be empty, of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    assert [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {path for path, _ in links(readme)}
