"""Environments of their own, for the peers that pin other libraries or are weighed.

Each is made on first use in build/NAME, or wherever NAME_VENV says, from requirements-NAME.txt.
"""

import os
import pickle
import subprocess
import venv
from ctypes.util import find_library
from pathlib import Path

from joblib import Memory

ROOT = Path(__file__).parents[2]
ENVIRONMENTS = {
    "opencv": "opencv",
    "class_token": "torch",
    "anomaly_dino": "torch",
    "patchcore": "anomalib",
}

_CALL = """
import importlib, pickle, sys
answer, sys.stdout = sys.stdout.buffer, sys.stderr
module, function, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(getattr(importlib.import_module(module), function)(*arguments), answer)
"""


def programs(name):
    """The environment's folder of programs."""
    home = Path(os.environ.get(f"{name.upper()}_VENV", ROOT / "build" / name)).absolute()
    if not (home / "complete").exists():
        install(home, "-r", Path(__file__).with_name(f"requirements-{name}.txt"))
        (home / "complete").touch()
    return home / "bin"


def install(home, *requirements):
    venv.create(home, with_pip=True)
    subprocess.run([home / "bin" / "pip", "install", "-q", *requirements], check=True)


def variables(peer):
    """PatchCore's selection of patches fragments glibc's heap until the memory runs out."""
    allocator = find_library("jemalloc") if peer == "patchcore" else None
    return {"LD_PRELOAD": allocator} if allocator else {}


def call(peer, function, *arguments):
    """A function of a module in this folder. Arguments and result are builtins."""
    done = subprocess.run(
        [programs(ENVIRONMENTS[peer]) / "python", "-c", _CALL],
        input=pickle.dumps((f"benchmarks.peers.{peer}", function, arguments)),
        capture_output=True,
        cwd=ROOT,
        env=os.environ | variables(peer),
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2000:])
    return pickle.loads(done.stdout)


def kept_call(peer, function, *arguments):
    """For answers that take a peer minutes, and do not change."""
    return Memory(ROOT / "build" / "peers", verbose=0).cache(call)(peer, function, *arguments)
