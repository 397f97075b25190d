"""The product beside its peers, in one run: python -m benchmarks.speed [GROUP ...]

Needs the data sets of benchmarks/datasets.py and `pip install -r benchmarks/requirements.txt`.
Other peers get environments of their own: see benchmarks/peers/environments.py.
"""

import argparse
import os
import platform
from importlib import import_module

GROUPS = {
    "pairs": "pairs:rows",
    "faces": "training:faces",
    "large": "training:large",
    "predict": "serving:predict",
    "picture": "serving:picture",
    "start": "serving:start",
    "busy": "busy:rows",
    "people": "people:rows",
    "thousands": "people:scaling_rows",
    "inspection": "inspection:rows",
    "inspection-growth": "inspection:growth_rows",
    "photos": "photos:rows",
    "served-faces": "served:faces",
    "served-classes": "served:classes",
    "served-parts": "served:inspection",
    "python": "library:rows",
    "size": "size:rows",
    "scaling": "scaling:rows",
    "commands": "commands:rows",
    "upkeep": "upkeep:people",
}
HEADINGS = ("Work", "Ours", "Peer", "Theirs", "Ratio", "Goal", "Accuracy", "Peak memory")


def amount(value, unit):
    if unit == "bytes":
        return f"{value / 1e6:,.0f} MB"
    if unit == "s" and value < 1:
        return f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.0f} µs"
    return f"{value:.3g} {unit}"


def cells(row):
    figures = [figure for figure in (row.ours, row.theirs) if figure]
    ratio = row.theirs and row.theirs.value / row.ours.value
    return (
        row.work,
        amount(row.ours.value, row.unit),
        row.peer or "",
        amount(row.theirs.value, row.unit) if row.theirs else "",
        f"{ratio:.2f}x" if ratio else "",
        "" if not row.target else f"{row.target:g}x" if ratio else amount(row.target, row.unit),
        " / ".join(f"{one.accuracy:.1%}" for one in figures if one.accuracy is not None),
        " / ".join(amount(one.memory, "bytes") for one in figures if one.memory),
    )


def show(texts):
    print("|", " | ".join(texts), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"unknown group {', '.join(unknown)}; choose from {', '.join(GROUPS)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}.")
    print("Accuracy and peak memory are ours / theirs.\n")
    show(HEADINGS)
    show(["---"] * len(HEADINGS))
    for group in groups:
        module, function = GROUPS[group].split(":")
        for row in getattr(import_module(f"benchmarks.speed.{module}"), function)():
            show(cells(row))


if __name__ == "__main__":
    main()
