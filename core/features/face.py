"""The view of a face as its embedding, which tells people apart whatever the light and pose."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tensormachines.core import priors
from tensormachines.core.errors import DataError
from tensormachines.core.faces.aligned import EMBEDDING_SIZE, FaceEmbedding
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import View
from tensormachines.core.originals import Array, Extractor
from tensormachines.core.priors import ViewPriors


@dataclass(frozen=True)
class FaceView(View):
    """One column of unit length. Selection never proposes it: see training.faces."""

    kind: ClassVar[str] = "face"
    name: ClassVar[str] = "face"
    priors: ClassVar[ViewPriors] = priors.RAW
    identifies: ClassVar[bool] = True

    @property
    def extractors(self) -> tuple[Extractor, ...]:
        return (FaceEmbedding(),)

    def transform(self, features: Features) -> Array:
        if features.originals is None:
            raise DataError(
                "A face model takes photos: send pictures, or matrices of their levels."
            )
        found = features.extract(FaceEmbedding(), "embedding faces")
        embeddings = np.array([one[0] for one in found], np.float32)
        return embeddings.reshape(-1, EMBEDDING_SIZE, 1)

    def seconds(self, frame_size: int) -> float:
        return 1e-6

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        """Every entry draws on the whole face."""
        return np.asarray(masks.mean(axis=(1, 2), keepdims=True))

    def params(self) -> dict[str, Any]:
        return {"features": "face"}
