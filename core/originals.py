"""Pictures in full detail, and the costly things that are worked out from each one alone."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from numpy.typing import NDArray

from tensormachines.core.errors import NetworkError

Array = NDArray[Any]
Size = tuple[int, int]
Extracted = tuple[Array, ...]

# From a network's name and its input to its outputs. Raises NetworkError.
Networks = Callable[[str, Array], list[Array]]

# The longest side at which a training picture is kept.
ORIGINAL_SIDE = 1024


def no_networks(name: str, values: Array) -> list[Array]:
    raise NetworkError(f"The network {name} is not available here.")


class Extractor(Protocol):
    """Work on one picture that depends on no other, so that its result can be kept."""

    @property
    def key(self) -> str:
        """Names the result in caches. It must change whenever the result would."""

    @property
    def side(self) -> int:
        """The longest side of a picture that it makes use of."""

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        """picture: levels from 0 to 255, (row, column) or (row, column, rgb)."""


@dataclass(frozen=True)
class Original:
    """size: (height, width) of the picture that `load` gives.

    load: None once the picture has been let go, and only what was extracted is left.
    extracted: results by the key of their extractor.
    """

    size: Size
    load: Callable[[], Array] | None
    extracted: MutableMapping[str, Extracted] = field(default_factory=dict)

    @classmethod
    def of(cls, picture: Array) -> Self:
        return cls((picture.shape[0], picture.shape[1]), picture.view)

    def picture(self) -> Array:
        assert self.load is not None
        return self.load()

    def extract(self, extractor: Extractor, networks: Networks) -> Extracted:
        found = self.extracted.get(extractor.key)
        if found is None:
            found = self.extracted[extractor.key] = extractor(self.picture(), networks)
        return found
