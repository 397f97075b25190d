"""What the folders and names of files say: classes, and a split into train and test."""

import re
from collections import Counter
from collections.abc import Sequence

from tensormachines.app.readers.formats.kinds import PICTURE_SUFFIX
from tensormachines.app.readers.tables.cells import WRITTEN_DATE
from tensormachines.core.errors import DataError, OptionError

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val"}

_SPLIT_FOLDER = re.compile(rf"(?:.*[-_ ])?({'|'.join(SPLITS)})(?:[-_ ]?(?:set|data|images))?", re.I)
_TABLE_OR_ARRAY_SUFFIX = re.compile(r"\.(np[yz]|mat|h5|hdf5|[ct]sv|txt|json)(\.gz)?$", re.I)
_CAMERA_FOLDER = re.compile(r"1\d\d[A-Z_][A-Z\d_]{4}")  # 100APPLE
# Also things and people, as in train_1.png beside car_1.png and bus_1.png.
_ALSO_CLASSES = {"train", "tile", "frame", "camera", "cam", "val", "file"}
_DATE = (
    r"(19|20)\d\d[-_.]?[01]\d([-_.]?[0-3]\d|$)"
    r"|[0-3]?\d[-_.][0-3]?\d[-_.]((19|20)\d\d|\d\d at)"
)
_CAMERA_NAME = re.compile(
    rf"{_DATE}|1\d\d_\d{{4}}$|P[\dA-C]{{7}}$|[\da-f]{{8}}-[\da-f]{{4}}-", re.I
)
_CAMERA_LABEL = re.compile(
    r"(_?(img|image|dsc[nf]?|pxl|dcim|cam|camera|webcam|gopr|dji|mvimg|cimg|imgp|pict|sam(?=_\d)"
    r"|vid|video|mov|photo|foto|pic|picture|frame|scan|screen ?shot|capture|snap|snapshot|burst"
    r"|whatsapp|sample|file|tile|untitled|train|test|val)(?![^\W\d_])[\W\d_e]*)+|\d{6,}",
    re.I,
)
# Where the label stands in a name, and how many files a class must have on average to believe it.
_NAME_PATTERNS = [
    (re.compile(r"([^\W\d_]+\d+)[-_. ].+"), 1),  # s1_03, subject01.happy
    (re.compile(r"(.*?[^\W\d_].*?)[-_. ]+\(?\d+\)?"), 1),  # George_W_Bush_0001, cat.7, Zoë (2)
    (re.compile(r"([^\W\d_]+)\d+"), 2),  # alice3
    (re.compile(r"([^-_. ]+)[-_. ].+"), 2),  # alice_smiling, 7_0012
    (re.compile(r"\d+[-_. ]([^\W\d_].*)"), 2),  # 0012_alice
]


def stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return _TABLE_OR_ARRAY_SUFFIX.sub("", PICTURE_SUFFIX.sub("", name))


def split_of(name: str) -> str | None:
    found = _SPLIT_FOLDER.fullmatch(name)
    return SPLITS[found[1].lower()] if found else None


def folder_classes(
    paths: Sequence[str], folders: Sequence[Sequence[str]], level: int | None
) -> list[str] | None:
    """Each file's class folder, or None unless the files lie in different folders."""
    if level is not None:
        for path in paths:
            if path.count("/") < level:
                raise OptionError(f"`folder_level={level}` is deeper than the folders of {path}.")
        return [path.split("/")[level - 1] for path in paths]
    distinct = {tuple(parts) for parts in folders}
    if len(distinct) < 2:
        return None
    depth = 0
    while len({parts[depth : depth + 1] for parts in distinct}) == 1:
        depth += 1
    for path, parts in zip(paths, folders, strict=True):
        if len(parts) <= depth:
            raise DataError(
                f"{path} lies outside the class folders: move it into one, or give "
                "`labels_from=names` or `labels_from=none`."
            )
    if _two_levels_could_be_classes({parts[depth : depth + 2] for parts in distinct}):
        outer, inner = folders[0][depth : depth + 2]
        level = paths[0].split("/").index(outer) + 1
        raise DataError(
            f"The class of {paths[0]} could be {outer} or {inner}: give `folder_level={level}` for "
            f"the first, or `folder_level={level + 1}` for the second."
        )
    return [parts[depth] for parts in folders]


def are_camera_folders(names: Sequence[str]) -> bool:
    return all(
        _CAMERA_FOLDER.fullmatch(name) or WRITTEN_DATE.fullmatch(name) for name in set(names)
    )


def _two_levels_could_be_classes(pairs: set[tuple[str, ...]]) -> bool:
    if any(len(pair) < 2 for pair in pairs) or len({inner for _, inner in pairs}) == 1:
        return False
    return not all(inner.startswith(outer) for outer, inner in pairs)


def name_classes(paths: Sequence[str], *, demanded: bool) -> list[str] | None:
    """The label in each file's name. Unless `demanded`, None for names by camera or date."""
    stems = [re.sub(r"(?<=\d)( \(\d+\)|( -)? copy( \d+)?)$", "", stem(path)) for path in paths]
    if not demanded and any(map(_CAMERA_NAME.match, stems)):
        return None
    for pattern, least_mean in _NAME_PATTERNS:
        matches = [pattern.fullmatch(one) for one in stems]
        labels = [match[1] for match in matches if match]
        counts = Counter(labels)
        if len(labels) < len(stems) or any(re.search(_DATE, label) for label in counts):
            continue
        if demanded:
            return labels
        cameras = {label.lower() for label in counts if _CAMERA_LABEL.fullmatch(label)}
        if cameras - _ALSO_CLASSES or 2 * len(cameras) > len(counts):
            return None
        if len(labels) >= least_mean * len(counts):
            return labels
    return stems if demanded else None
