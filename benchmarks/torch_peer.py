"""Calls peers that need torch, which gets an environment of its own.

It is made on the first run in build/torch, or wherever TORCH_VENV says.
"""

import os
import pickle
import subprocess
import venv
from pathlib import Path

BENCHMARKS = Path(__file__).parent

_CALL = """
import importlib, pickle, sys
answer, sys.stdout = sys.stdout.buffer, sys.stderr
module, function, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(getattr(importlib.import_module(module), function)(*arguments), answer)
"""


def python():
    home = Path(os.environ.get("TORCH_VENV", BENCHMARKS.parent / "build" / "torch"))
    if not any(home.glob("lib/*/site-packages/transformers")):
        venv.create(home, with_pip=True)
        requirements = BENCHMARKS / "requirements-torch.txt"
        subprocess.run([home / "bin" / "pip", "install", "-q", "-r", requirements], check=True)
    return home.absolute() / "bin" / "python"


def call(module, function, *arguments):
    """A function of a module in this folder. Arguments and result are builtins."""
    done = subprocess.run(
        [python(), "-c", _CALL],
        input=pickle.dumps((f"benchmarks.{module}", function, arguments)),
        capture_output=True,
        cwd=BENCHMARKS.parent,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2000:])
    return pickle.loads(done.stdout)
