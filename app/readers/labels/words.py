"""The words by which people name labels and the parts of a split."""

import re
from functools import lru_cache

from tensormachines.app.readers.labels.choosing import Evidence

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
# In order of preference, where a file has several.
LABEL_NAMES = ("y", "labels", "label", "gnd", "target", "targets", "gt", "class", "classes")
NORMAL_NAMES = frozenset({"good", "normal", "ok", "nominal", "pass"})

_WORD = "|".join(sorted(SPLITS, key=len, reverse=True))
_PARTS = SPLITS | {"dev": "val", "eval": "val", "holdout": "test", "hold-out": "test"}
_PART = re.compile(
    rf"(?:.*[-_ ]|public|private)??({'|'.join(_PARTS)})"
    r"(?:[-_ ]?(?:set|data|images?|imgs|public|\d+|\d+-of-\d+.*))?",
    re.I,
)
_LABEL_HEADER = re.compile(
    r"(?P<NAMED>labels?|class|target)"
    r"|(?P<IMPLIED>(label|class|target)_?(names?|label|text|id|idx|index)|species|diagnosis|outcome)"
    r"|(?P<POSSIBLE>(person|subject|category|species|name)(_?id)?)"
)


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """The part that a whole name stands for, as seg_train, test1 or train-00000-of-00002."""
    found = _PART.fullmatch(name)
    return _PARTS.get(found[1].lower()) if found else None


def split_and_role(key: str) -> tuple[str | None, str]:
    """("train", "x") for X_train, Xtrain and train/X."""
    name = re.sub(r"(\.(npy|gz|xz|bz2)|[-._]idx\d[-._]?\w*)+$", "", key.lower())
    word = re.search(_WORD, name)
    rest = re.sub(_WORD, "", name.rpartition("/")[2]).removeprefix("_set")
    role = re.split(r"[\W_]+", rest.strip("_-. "))[-1]
    return SPLITS[word[0]] if word else None, role


def header_evidence(key: str) -> Evidence:
    """key: a column's header in lower case, with underscores between its words."""
    found = _LABEL_HEADER.fullmatch(key)
    return Evidence[str(found.lastgroup)] if found else Evidence.ABSENT


def names_labels(key: str) -> bool:
    return split_and_role(key)[1] in LABEL_NAMES
