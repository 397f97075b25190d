"""What `pip install` leaves on the disk, less pip itself. No network's weights are counted."""

import tempfile
from pathlib import Path

from benchmarks.peers import environments
from benchmarks.speed.measure import Figure, Row

PEERS = {"opencv": "OpenCV", "torch": "torch and transformers", "anomalib": "anomalib"}
_TOOLS = ("pip", "setuptools", "pkg_resources")


def _installed(home):
    (packages,) = home.glob("lib/*/site-packages")
    files = (
        path
        for path in packages.rglob("*")
        if path.is_file() and path.relative_to(packages).parts[0] not in _TOOLS
    )
    return Figure(sum(path.stat().st_size for path in files))


def rows():
    with tempfile.TemporaryDirectory() as home:
        environments.install(Path(home), environments.ROOT)
        ours = _installed(Path(home))
    for name, title in PEERS.items():
        theirs = _installed(environments.programs(name).parent)
        yield Row("Installed size", ours, title, theirs, 2, "bytes")
