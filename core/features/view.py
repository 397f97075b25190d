"""What a view is: one way of turning samples into the tensors that a machine sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from tensormachines.core.features.inputs import Features
from tensormachines.core.options import Options
from tensormachines.core.originals import Extractor
from tensormachines.core.priors import OneClassPriors, ViewPriors
from tensormachines.core.samples import Array


@dataclass(frozen=True)
class Need:
    """What views are proposed for.

    validated: held-out samples will compare them. Without that, the first is usually kept.
    centred: False for the linear one-class machine, which needs the origin where it is.
    best_cheap: for costly views, the one that validated best without a network.
    aligned: without validation, whether the pictures of different classes are laid out alike.
    """

    features: Features
    options: Options
    validated: bool = True
    centred: bool = True
    best_cheap: "View | None" = None
    aligned: bool = False


class OneClassView(NamedTuple):
    view: "View"
    priors: OneClassPriors


class View(Protocol):
    """A frozen dataclass whose fields are builtins and arrays, which are stored with the model.

    kind: its name in stored models. name: the value of the option `features` that asks for it.
    augments: whether mirrored and shifted copies of the frames are worth training on.
    learns: whether it is fitted to the training samples, which then look a little too ordinary.
    costly: it runs a network, so it is proposed only where the other views leave room for doubt.
    identifies: it tells who a face is, so a stranger gets no label.
    local: its tensors are patches, which are scored one by one into a map.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]
    name: ClassVar[str]
    priors: ClassVar[ViewPriors]
    augments: ClassVar[bool] = False
    learns: ClassVar[bool] = False
    costly: ClassVar[bool] = False
    identifies: ClassVar[bool] = False
    local: ClassVar[bool] = False

    @property
    def extractors(self) -> tuple[Extractor, ...]:
        """The costly work that it rests on, each with its cache key and input size."""
        return ()

    def transform(self, features: Features) -> Array:
        """Tensors (sample, *modes) as float32."""

    def transform_for_fit(self, features: Features) -> Array:
        """The same for a whole training set, which the next version will mostly share."""
        return self.transform(features)

    def seconds(self, frame_size: int) -> float:
        """Rough CPU time to transform one sample, its extractors apart."""

    def mirror(self, tensors: Array) -> Array:
        """The tensors of the same pictures flipped left to right; only if it `augments`."""
        raise TypeError(f"The view {self.kind} has no mirror image.")

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        """Masks (mask, row, column) over a frame, as masks that broadcast over the tensor."""
        raise TypeError(f"The view {self.kind} has no cells.")

    def hide(self, features: Features, tensor: Array, mean: Array, masks: Array) -> Array:
        """One sample's tensor for each mask, with what that covers as it is on average."""
        return np.asarray(tensor + self.cover(masks, features.shape) * (mean - tensor))

    def second_samples(self, tensors: Array, rng: "np.random.Generator") -> Array | None:
        """Made-up tensors of the same classes; None if perturbing the frames makes better ones."""
        return None

    def params(self) -> dict[str, Any]:
        """What the report says of it."""

    def refit(self, features: Features) -> Self:
        """The same view for other training samples."""
        return self

    def further(self, features: Features) -> Sequence["View"]:
        """Variants to try if this was the best of its kind and left errors."""
        return ()

    @classmethod
    def transform_all(cls, views: Sequence[Self], features: Features) -> list[Array]:
        """For views of one kind that can share work."""
        return [view.transform(features) for view in views]

    @classmethod
    def precedence(cls, features: Features) -> float:
        """Kinds that are likelier to suit these samples have lower numbers."""
        return 1

    @classmethod
    def propose(cls, need: Need) -> Sequence["View"]:
        """The views worth trying, the likeliest first; none where this kind does not suit."""
        return ()

    @classmethod
    def propose_for_residual(cls, need: Need) -> Sequence[OneClassView]:
        """The views that a one-class residual watches side by side."""
        return ()
