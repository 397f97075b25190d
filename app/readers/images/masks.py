"""Masks: black pictures with a defect painted in, which come with inspection sets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from posixpath import splitext

import numpy as np

from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.guards import Allowance, blaming, damage_question
from tensormachines.app.readers.images.decoding import Decoder
from tensormachines.app.readers.images.files import PictureFile
from tensormachines.app.readers.images.png import png_pixels
from tensormachines.app.readers.labels.words import NORMAL_NAMES
from tensormachines.app.readers.options import ReadOptions
from tensormachines.core.errors import DataError
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array

MASK_SIDE = 512
MASK_WORD = r"(?:masks?|ground[-_ ]?truths?|gt|labels?|annotations?|seg(?:mentations?)?)"
_FOLDER = re.compile(
    rf"(?:.*/)?(?:(?:[^/]*[-_ ])?{MASK_WORD}(?:[-_ ](?:dir|images|imgs))?"
    r"|(?:masks?|gt)[-_ ][^/]*)/",
    re.I,
)
_AFFIX = re.compile(rf"[-_ .]{MASK_WORD}(?=(\.\w+)?$)|(?<![^/])(?:mask|gt)[-_](?=[^/]*$)", re.I)
_ANY_WORD = re.compile("mask|ground|gt|label|annotation|seg")  # far quicker than those two
_SURELY = re.compile("truth|masks|_mask", re.I)
_MOST_CHECKED = 9
_MOST_PLAIN_BYTES = 64_000  # They wait in memory until the upload has been read.

_Held = list[tuple[PictureFile, FileSamples]]


@dataclass
class Masks:
    """A set of pictures are masks if their folder or names say so, and they look like it.

    The name is not enough, since `mask` is also a class of faces.
    A PNG that has the name of a photo beside it counts as named, as in the Magnetic Tile set.
    paths: the masks, each with the path of its picture if the file itself tells it.
    """

    options: ReadOptions
    allowance: Allowance
    paths: dict[str, tuple[PictureFile, str | None]] = field(default_factory=dict)
    _held: dict[str, _Held | None] = field(default_factory=dict)
    _plain: _Held = field(default_factory=list)

    def hold(self, picture: PictureFile, samples: FileSamples) -> bool:
        """Keep a picture back, if the first of its set looked like a mask."""
        if not self.options.fields.masks:
            return False
        path = picture.path
        named = _ANY_WORD.search(path.lower()) and (_FOLDER.match(path) or _AFFIX.search(path))
        if not named:
            if is_plain := self.allowance.files > 1 and _is_plain_png(picture):
                self.allowance.keep(path, len(picture.content))
                self._plain.append((picture, samples))  # its photo may be yet to come
            return is_plain
        if named[0] not in self._held:
            self._held[named[0]] = [] if self._is_flat(picture) else None
        if (held := self._held[named[0]]) is not None:
            self.allowance.keep(picture.path, len(picture.content))
            held.append((picture, samples))
        return held is not None

    def release(self, files: Sequence[FileSamples]) -> Iterator[tuple[PictureFile, FileSamples]]:
        """Those that are samples after all: most of their set is not flat, or nothing else came."""
        plain: _Held = []
        twins: _Held = []
        waiting = {picture.path for picture, _ in self._plain}
        photos = {splitext(file.path)[0] for file in files if waiting and file.path not in waiting}
        for one in self._plain:
            (twins if splitext(one[0].path)[0] in photos else plain).append(one)
        yield from plain
        sets = list(filter(None, [*self._held.values(), twins]))
        others = len(files) - sum(map(len, sets))
        # Among drawings on black, `gt` is a class like `lt`.
        drawings = sets and others == len(plain) and not any(map(_SURELY.search, self._held))
        alone = not others or (drawings and self._are_flat(plain))
        self._held, self._plain = {}, []
        for held in sets:
            if alone or not self._are_flat(held):
                yield from held
            else:
                self.paths |= {picture.path: (picture, None) for picture, _ in held}

    def of(
        self, wanted: Sequence[FileSamples], files: Sequence[FileSamples]
    ) -> list[Array | None] | None:
        """A mask or None for each sample of `wanted`, among all the `files`. None if none has."""
        if not self.paths:
            return None
        found: dict[str | None, Array | None] = {file.path: None for file in wanted if file.single}
        for picture, owner in self._owners(files):
            if owner in found and (mask := self._mask(picture)) is not None:
                earlier = found[owner]
                if earlier is not None and earlier.shape != mask.shape:
                    raise DataError(f"The masks of {owner} differ in shape: give them its size.")
                found[owner] = mask if earlier is None else mask | earlier
        masks = [found.get(file.path) for file in wanted for _ in range(len(file))]
        return masks if any(mask is not None for mask in masks) else None

    def _owners(self, files: Sequence[FileSamples]) -> Iterator[tuple[PictureFile, str | None]]:
        """The picture of the same name that shares the most folders, and is not a good one."""
        by_stem: dict[str, list[FileSamples]] = defaultdict(list)
        for file in files:
            by_stem[stem(file.path)].append(file)
        classes = {name for file in files for name in file.folders[-1:]}
        for path, (picture, owner) in self.paths.items():
            *folders, _ = path.split("/")
            # LOCO keeps the several masks of a picture in a folder of its name.
            folder = "".join(folders[-1:])
            name = folder if folder in by_stem and folder not in classes else stem(path)
            fits = {
                file.path: (
                    len(set(folders).intersection(file.path.split("/"))),
                    NORMAL_NAMES.isdisjoint(map(str.lower, file.folders)),
                    file.split == "test",
                )
                for file in by_stem.get(_AFFIX.sub("", name), ())
                if classes.intersection(folders[-2:]).issubset(file.path.split("/"))
            }
            best = [one for one, fit in fits.items() if fit == max(fits.values())]
            yield picture, owner or (best[0] if len(best) == 1 else None)

    def _levels(self, picture: PictureFile) -> Array:
        allowance = self.allowance
        decoder = Decoder(allowance.limits, 2 * MASK_SIDE, allowance.memory - allowance.kept, 1)
        with blaming(picture.path):
            levels, _ = next(decoder.pages(*picture))
        return levels if levels.ndim == 2 else np.maximum.reduce(list(np.moveaxis(levels, -1, 0)))

    def _are_flat(self, held: _Held) -> bool:
        some = held[:: len(held) // _MOST_CHECKED + 1]
        return 2 * sum(self._is_flat(picture) for picture, _ in some) > len(some)

    def _is_flat(self, picture: PictureFile) -> bool:
        """Black, with areas of one level each or, as JPEG leaves them, nearly white."""
        try:
            levels = self._levels(picture)
        except DataError:  # the others of its set decide
            return True
        black, white = np.mean(levels < 8), np.mean(levels > 247)
        edges = np.count_nonzero(levels[:, 1:] != levels[:, :-1]) / levels.size
        return bool(black > 0.2 and (black + white > 0.9 or edges < 0.1))

    def _mask(self, picture: PictureFile) -> Array | None:
        """Any level but black marks a defect: VisA numbers its kinds from 1."""
        try:
            marked = self._levels(picture) > (127 if picture.kind == "JPEG" else 0)
        except DataError as error:
            if self.options.fields.skip_damaged:
                return None
            raise damage_question(error) from error
        mask = shrink(marked * np.uint8(255), MASK_SIDE) > 127
        self.allowance.keep(picture.path, mask.nbytes)
        return mask


def _is_plain_png(picture: PictureFile) -> bool:
    """Flat areas pack into less than two bits a pixel, which is known without decoding."""
    size, is_png = len(picture.content), picture.path.lower().endswith(".png")
    return is_png and size <= _MOST_PLAIN_BYTES and size < 100 + png_pixels(picture.content) / 4
