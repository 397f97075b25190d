"""Erasing beyond a model's own files: from its reports, and from files that were set aside."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.changes import Erasure
from tensormachines.app.store.disk import erase, sync_folder
from tensormachines.app.store.files import read_model_file
from tensormachines.app.store.listing import key_of
from tensormachines.app.store.migrations.to_format_2 import pack_of_format_1
from tensormachines.app.store.packs import SAMPLES_SUFFIX, Pack
from tensormachines.core.samples import Label, label_key

_ERASED_FILE = {"source": "(erased)", "reason": "It may have named someone who has been erased."}


def redacted(report: dict[str, Any], labels: list[str]) -> dict[str, Any]:
    """Nothing says whose a skipped file was, so the names of all of them go."""
    skipped = report["skipped"]
    # A number as a label names nobody, and is in many a note.
    names = [one["source"] for one in skipped] + [one for one in labels if not one.isdigit()]
    notes = [note for note in report["notes"] if not any(_names(note, name) for name in names)]
    return report | {"skipped": [_ERASED_FILE] * len(skipped), "notes": notes}


def _names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text))


def erase_from_unlisted(folder: Path, erasure: Erasure) -> None:
    """Only what can be shown to hold none of it stays. Other people's samples are written anew."""
    for path in [path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()]:
        with suppress(DamagedError):
            if path.suffix == ".joblib" and _is_other_peoples(path, erasure.labels):
                continue
            if path.suffix == SAMPLES_SUFFIX and _keep_the_rest(path, erasure):
                continue
        erase(path)
    for path in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):  # it is not empty
            path.rmdir()


def _is_other_peoples(path: Path, labels: list[str]) -> bool:
    if not labels:
        return False
    model = read_model_file(path).model
    keys = set(map(label_key, model.classes))
    return bool(keys) and keys.isdisjoint(labels) and not model.report.get("skipped")


def _keep_the_rest(path: Path, erasure: Erasure) -> bool:
    """Whether the whole file may stay; if not, the part that may is written beside it."""
    try:
        pack = Pack.read(path)
    except DamagedError:
        pack, _ = pack_of_format_1(path)
    digests = set(erasure.digests)

    def stays(digest: bytes, label: Label | None) -> bool:
        return digest not in digests and key_of(label) not in erasure.labels

    rows = zip(pack.ids, pack.digests, pack.labels, strict=True)
    kept = {sample for sample, digest, label in rows if stays(digest, label)}
    if len(kept) == len(pack.covered()):
        return True
    pack.only(kept).write(path.parent)
    sync_folder(path.parent)
    return False
