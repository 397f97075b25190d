"""Finding the uploaded file that a cell of a table names."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from tensormachines.app.readers.formats.archives import clean_path
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.words import split_and_role, split_of
from tensormachines.core.errors import DataError


class FileNames:
    """A file is found by any tail of its path, with or without its suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths: dict[str, list[str]] = {}
        for path in paths:
            parts = path.split("/")
            for start, last in product(range(len(parts)), {parts[-1], stem(path)}):
                self._paths.setdefault("/".join([*parts[start:-1], last]), []).append(path)

    def __contains__(self, cell: object) -> bool:
        return self._tail(cell) != ""

    def _tail(self, cell: object) -> str:
        """A table may give more folders than the upload has."""
        parts = clean_path(str(cell)).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((tail for tail in tails if tail in self._paths), "")

    def resolve(self, cells: Sequence[object], table: str) -> list[str | None]:
        """The file of each cell. labels.csv speaks of train/1.png, and test.csv of test/1.png."""
        near, part = {stem(table), *table.split("/")[:-1]}, split_and_role(table)[0] or "train"

        def nearness(path: str) -> int:
            return sum(2 * (one in near) + (split_of(one) == part) for one in path.split("/")[:-1])

        tails, longest = list(map(self._tail, cells)), Counter[str]()
        for tail in set(tails) - {""}:
            for path in self._paths[tail]:
                longest[path] = max(longest[path], tail.count("/"))
        found: list[str | None] = []
        for cell, tail in zip(cells, tails, strict=True):
            # A table may cover more than was sent: b/1.png does not mean a/1.png, which has a row.
            paths = [one for one in self._paths.get(tail, ()) if longest[one] == tail.count("/")]
            paths.sort(key=nearness, reverse=True)
            if len(paths) > 1 and nearness(paths[0]) == nearness(paths[1]):
                either = f"{paths[0]} or {paths[1]}"
                raise DataError(f"{cell} in {table} could be {either}: write its folder too.")
            found.append(paths[0] if paths else None)
        return found
