"""The examples of each page run in order, against a real service that has a model `faces`.

`sh` and `python` blocks run, unless the line before is <!-- not run -->. Commands that install
or start something are passed over. The files that examples may name are in examples.py.
"""

import os
import re
import subprocess
import sys

import pytest

from tests.product.examples import SCRIPTS, clean_environment, program, train_on_photos
from tests.service import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(
    r"^(\w+=\S* +)*(\S*/)?(make|pip|git|docker|uvicorn|dask|tensormachines (serve|demo)"
    r"|python3? -m (benchmarks|pip|venv|build))\b.*",
    re.MULTILINE,
)


def examples(page):
    for not_run, language, code in BLOCK.findall(page.read_text()):
        if language == "sh":
            code = SET_UP.sub("", code.replace("\\\n", " "))
        if language in ("sh", "python") and not not_run and re.search(r"^[^#\s]", code, re.M):
            yield language, code


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, start_service, folder):
    program("curl")
    service = start_service(folder / "models_store")
    train_on_photos(service, folder, "faces")
    (folder / ".curlrc").write_text('fail-with-body\nsilent\nshow-error\nnoproxy = "*"\n')
    env = clean_environment(url=service.url)
    env |= {"PATH": f"{SCRIPTS}{os.pathsep}{env['PATH']}", "CURL_HOME": str(folder)}
    blocks = list(examples(page))
    for language, runner in (("sh", ["bash", "-exo", "pipefail"]), ("python", [sys.executable])):
        code = "\n".join(code for kind, code in blocks if kind == language)
        code = re.sub(r"(localhost|127\.0\.0\.1):8000", service.url.removeprefix("http://"), code)
        (folder / "example").write_text(code)
        done = subprocess.run(
            [*runner, "example"], cwd=folder, env=env, capture_output=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == 0, (done.stdout[-1000:] + done.stderr[-3000:]).decode(
            errors="replace"
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
