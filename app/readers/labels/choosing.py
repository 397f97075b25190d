"""The rule for choosing among sources of labels: take the single best one, or else ask."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import TypeVar

from tensormachines.core.errors import InputError

T = TypeVar("T")


class Evidence(IntEnum):
    """How surely a column, a file or the names of files hold the labels."""

    ABSENT = 0
    POSSIBLE = 1  # never taken unasked
    SOUND = 2  # by its values and its place
    IMPLIED = 3  # by a name such as `species`
    NAMED = 4


def choose(sources: Mapping[T, Evidence], question: Callable[[list[T]], InputError]) -> T | None:
    """None if all are absent. A source that is named has only its like as rivals."""
    best = max(sources.values(), default=Evidence.ABSENT)
    if not best:
        return None
    leaders = [source for source in sources if sources[source] == best]
    if len(leaders) == 1 and best >= Evidence.SOUND:
        return leaders[0]
    raise question(leaders if best > Evidence.SOUND else [one for one in sources if sources[one]])
