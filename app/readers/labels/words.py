"""The words by which people name labels and the parts of a split."""

import re
from functools import lru_cache

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
# In order of preference, where a file has several.
LABEL_NAMES = ("y", "labels", "label", "gnd", "target", "targets", "gt", "class", "classes")
NORMAL_NAMES = frozenset({"good", "normal", "ok", "nominal", "pass"})

_WORD = "|".join(sorted(SPLITS, key=len, reverse=True))
_PART = re.compile(
    rf"(?:.*[-_ ]|public|private)?({_WORD})"
    r"(?:[-_ ]?(?:set|data|images?|imgs|public|\d+|\d+-of-\d+.*))?",
    re.I,
)
# As folders, these may be classes.
_PARTS_IN_CELLS = {"dev": "val", "eval": "val", "holdout": "test", "hold-out": "test"}


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """The part that a whole name stands for, as seg_train, test1 or train-00000-of-00002."""
    found = _PART.fullmatch(name)
    return SPLITS.get(found[1].lower()) if found else None


def split_of_cell(cell: str) -> str | None:
    return split_of(cell) or _PARTS_IN_CELLS.get(cell.lower())


def is_split_column(key: str, cells: set[str]) -> bool:
    """key: its header, in lower case. cells: those that are filled."""
    parts = list(map(split_of_cell, cells))
    if key in ("split", "set", "subset", "usage"):
        return any(parts)
    return parts.count(None) < 2 and set(parts) - {None} > {"train"}  # one may be `unused`


def split_and_role(key: str) -> tuple[str | None, str]:
    """("train", "x") for X_train, Xtrain and train/X."""
    name = re.sub(r"(\.(npy|gz|xz|bz2)|[-._]idx\d[-._]?\w*)+$", "", key.lower())
    word = re.search(_WORD, name)
    rest = re.sub(_WORD, "", name.rpartition("/")[2]).removeprefix("_set")
    role = re.split(r"[\W_]+", rest.strip("_-. "))[-1]
    return SPLITS[word[0]] if word else None, role


def names_labels(key: str) -> bool:
    return split_and_role(key)[1] in LABEL_NAMES
