"""Reading a long table's numbers without making a string of each, which is most of the work.

A batch of rows is taken as a block only if nothing in it needs a closer look. Otherwise its rows
are read one by one, so the result is the same either way.
"""

from collections.abc import Iterator

import numpy as np

from tensormachines.app.readers.tables.cells import Decimal, number
from tensormachines.app.readers.tables.encoding import plain_numbers
from tensormachines.app.readers.tables.grid import Block, Grid, Row, Wanted
from tensormachines.app.readers.tables.sheets import Sheet

TOTALS = frozenset({"total", "total:", "totals", "grand total", "sum", "mean", "average"})

_CELLS_A_BATCH, _CELLS_PROBED = 50_000, 20_000


class Blocks:
    """numeric: the columns that are numbers. needed: all that are read, those included.

    allows_gaps: false if a missing number would be reported, with its cell's text.
    """

    def __init__(
        self,
        grid: Grid,
        sheet: Sheet,
        numeric: list[int],
        needed: set[int],
        decimal: Decimal,
        allows_gaps: bool,
    ) -> None:
        self._grid, self._sheet, self._needed = grid, sheet, needed | {0}
        self._decimal, self._allows_gaps = decimal, allows_gaps
        self._want(self._plain_columns(numeric))

    def _plain_columns(self, numeric: list[int]) -> list[int]:
        """Those with no sign, word or, in a file of text, gap among some of the known rows."""
        width = self._sheet.width
        rows = [row for _, row in self._sheet.rows + self._sheet.later if len(row) == width]
        if not rows:
            return []
        cells = np.array(rows[:: len(rows) * width // _CELLS_PROBED + 1], object)

        def are_plain(columns: list[int]) -> bool:
            values = plain_numbers(cells[:, columns], self._decimal)
            return values is not None and (self._grid.typed or not np.isnan(values).any())

        return numeric if are_plain(numeric) else [at for at in numeric if are_plain([at])]

    def _want(self, numbers: list[int]) -> None:
        texts = sorted(self._needed.difference(numbers))
        self._wanted = Wanted(self._sheet.width, numbers, texts, self._decimal == "comma")
        names = self._sheet.names
        self._header = np.array(
            [names and number(names[at], self._decimal) for at in numbers], float
        )

    def note_gaps(self, columns: list[int]) -> None:
        """Where a file of text has had a gap it will have more, and each would spoil a block."""
        if not self._grid.typed and not (gapped := set(columns)).isdisjoint(self._wanted.numbers):
            self._want([at for at in self._wanted.numbers if at not in gapped])

    def __iter__(self) -> Iterator[Row | Block]:
        assert self._grid.batches is not None
        yield (first := self._sheet.rows[0])
        for batch in self._grid.batches(first[0], max(_CELLS_A_BATCH // self._sheet.width, 16)):
            block = batch.block(self._wanted) if self._wanted.numbers else None
            if block is not None and self._is_ordinary(block):
                yield block
            else:
                yield from batch.rows

    def _is_ordinary(self, block: Block) -> bool:
        """No row is empty, a comment, the header again or a total."""
        numbers, firsts = block.numbers, set(block.texts.get(0, ()))
        if not np.isfinite(numbers).all():
            gaps = np.isnan(numbers)
            if not self._allows_gaps or gaps.all(axis=1).any() or np.isinf(numbers).any():
                return False
        is_header = (numbers == self._header).all(axis=1)
        return not is_header.any() and TOTALS.isdisjoint(map(str.lower, firsts))
