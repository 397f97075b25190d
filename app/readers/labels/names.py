"""Labels in the names of files."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.choosing import Evidence

DATE = (
    r"(19|20)\d\d[-_.]?[01]\d([-_.]?[0-3]\d|$)"
    r"|[0-3]?\d[-_.][0-3]?\d[-_.]((19|20)\d\d|\d\d at)"
)
_DATE = re.compile(DATE)
_COPY = re.compile(r"(?<=\d)( \(\d+\)|( -)? copy( \d+)?)$|_[a-zA-Z]+\.rf\.\w+$")  # also Roboflow's
_TEACHABLE_MACHINE = re.compile(r"(.+)-!-\d+")
# Where the label stands in a name, and how many files a class must have on average to believe it.
_PATTERNS = [
    (_TEACHABLE_MACHINE, 1),  # Class 1-!-0
    (re.compile(r"([^\W\d_]+\d+)[-_. ].+"), 1),  # s1_03, subject01.happy
    (re.compile(r"(.*?[^\W\d_].*?)[-_. ]+\(?\d+\)?"), 1),  # George_W_Bush_0001, cat.7, Zoë (2)
    (re.compile(r"([^\W\d_]+)\d+"), 2),  # alice3
    (re.compile(r"\d+[-_. ]([^\W\d_].*)"), 2),  # 0012_alice
    (re.compile(r"([^-_. ]+)[-_. ].+"), 2),  # alice_smiling, 7_0012
]
_CAMERA = re.compile(
    r"(_?(img|image|dsc[nf]?|pxl|dcim|cam|camera|webcam|gopr|dji|mvimg|cimg|imgp|pict|sam(?=_\d)"
    r"|vid|video|mov|photo|foto|pic|picture|frame|scan|screen ?shot|capture|snap|snapshot|burst"
    r"|whatsapp|sample|file|tile|untitled|train|test|val)(?![^\W\d_])[\W\d_e]*)+",
    re.I,
)
_ALSO_THINGS = {"train", "tile", "frame", "camera", "cam", "val", "file"}  # train_1 beside bus_1
_CAMERA_NAME = re.compile(rf"{DATE}|\d{{6}}|1\d\d_\d{{4}}$|P[\dA-C]{{7}}$|[\da-f]{{8}}-", re.I)
_SUBJECT = re.compile(r"(s|su[bj]+(ect)?|person|user|obj(ect)?|class|yaleb)[-_ ]?\d+", re.I)
_COUNTING_LETTER = re.compile(r"(?<=[a-z])[A-Z]$|(?<=[-_ ])[A-Za-z]$")
# Numbers and words that tell how a picture was taken, which may or may not be its class.
_CONDITION = re.compile(
    r"\d|^[lr]$|(?<![a-z])(run|exp(osure|eriment)?|batch|lot|shift|line|station|session|trial|take"
    r"|cam(era)?|view|angle|side|top|bottom|left|right|front|back|dark|bright|day|night|morning"
    r"|evening|low|high|(under|over)(exposed)?|regular|light|flash|seq|rgb|depth|aug|orig(inal)?"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day)(?-i:(?![a-z]))",
    re.I,
)


def name_labels(paths: Sequence[str]) -> tuple[list[str], Evidence]:
    """By the first pattern that fits all the names, or else most. Other names are taken whole."""
    stems = [_COPY.sub("", stem(path)) for path in paths]
    pattern, least_mean = max(_PATTERNS, key=lambda one: _fit(stems, *one))
    matches = list(map(pattern.fullmatch, stems))
    labels = [match[1] if match else one for match, one in zip(matches, stems, strict=True)]
    if pattern is _TEACHABLE_MACHINE and all(matches):
        return labels, Evidence.NAMED
    counts = Counter(match[1] for match in matches if match and not _CAMERA_NAME.match(match[0]))
    sizes = _without_cameras(counts)
    if sum(sizes) == len(stems) >= least_mean * len(sizes):
        return labels, Evidence.POSSIBLE if _are_conditions(counts) else Evidence.SOUND
    fits_most = 2 * sum(size for size in sizes if size > 1) > len(stems)
    return labels, Evidence.POSSIBLE if fits_most else Evidence.ABSENT


def _fit(stems: list[str], pattern: re.Pattern[str], least_mean: int) -> tuple[int, bool]:
    found = [match[1] for match in map(pattern.fullmatch, stems) if match]
    found = [label for label in found if not _DATE.search(label)]
    return len(found), len(found) >= least_mean * len(set(found))


def _without_cameras(counts: Counter[str]) -> list[int]:
    """The sizes of the classes that are not a camera's prefix."""
    cameras = set(filter(_CAMERA.fullmatch, counts))
    if 2 * len(cameras) <= len(counts):
        cameras = {label for label in cameras if label.lower() not in _ALSO_THINGS}
    return [
        count for label, count in counts.items() if label not in cameras and not _DATE.search(label)
    ]


def _are_conditions(labels: Collection[str]) -> bool:
    """Letters after one and the same word count things as numbers do: partA is like part1."""
    numbered = [_COUNTING_LETTER.sub("1", label) for label in labels]
    labels = numbered if len(set(numbered)) == 1 < len(labels) else labels
    conditions = [one for one in labels if _CONDITION.search(one) and not _SUBJECT.fullmatch(one)]
    return 2 * len(conditions) > len(labels)
