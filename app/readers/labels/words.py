"""The words by which people name labels and the parts of a split."""

import re
from collections.abc import Sequence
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
# LIBSVM's a1a.t and ijcnn1.tr, and UCI's adult.data and optdigits.tes.
_ENDINGS = SPLITS | dict.fromkeys(("t", "tes", "tst"), "test")
_ENDINGS |= dict.fromkeys(("tr", "tra", "trn"), "train")
_ENDING = re.compile(rf"(.*?)(?:\.(t|tes|tst|tr|tra|trn)|(?:^|[-_. ])(?:({_WORD})|data))?", re.S)
# As folders, these may be classes.
_PARTS_IN_CELLS = {"dev": "val", "eval": "val", "holdout": "test", "hold-out": "test"}


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """The part that a whole name stands for, as seg_train, test1 or train-00000-of-00002."""
    found = _PART.fullmatch(name)
    return SPLITS.get(found[1].lower()) if found else None


def splits_of_namesakes(names: Sequence[str]) -> list[str | None]:
    """The parts of files whose names differ only by an ending. One without is for training."""
    found = [match for name in names if (match := _ENDING.fullmatch(name.lower()))]
    pairs = [(match[1], _ENDINGS.get(match[2] or match[3])) for match in found]
    trained = {name for name, part in pairs if part == "train"}
    pairs = [(name, part or (None if name in trained else "train")) for name, part in pairs]
    held_out = {name for name, part in pairs if part in ("test", "val")}
    split = held_out.intersection(name for name, part in pairs if part == "train")
    return [part if name in split else None for name, part in pairs]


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
