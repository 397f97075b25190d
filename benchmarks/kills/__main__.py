"""Kill the server at seeded moments of uploads, jobs, edits and migrations, then audit the store.

python -m benchmarks.kills [--kills 100] [--photo-kills 56] [--seed 0]

The photo kills strike a face model, a classifier of photos and an inspection model, which are asked
for predictions meanwhile. They need the networks and LFW.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.kills import run_kills, run_photo_kills

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--photo-kills", type=int, default=56)
    parser.add_argument("--seed", type=int, default=0)
    asked, results = parser.parse_args(), {}
    for name, run, kills in (
        ("small pictures", run_kills, asked.kills),
        ("photos", run_photo_kills, asked.photo_kills),
    ):
        if kills:
            with tempfile.TemporaryDirectory() as folder:
                results[name] = run(Path(folder) / "store", kills, asked.seed)
    print(json.dumps(results, indent=2))
    sys.exit(any(result["faults"] for result in results.values()))
