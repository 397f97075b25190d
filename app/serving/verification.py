"""Comparing the faces in two photos."""

from typing import Any

from tensormachines.app import networks
from tensormachines.app.readers import Limits, Queries, ReadOptions
from tensormachines.app.serving.answers import no_face
from tensormachines.app.serving.reading import Reading, Source
from tensormachines.core.errors import DataError
from tensormachines.core.faces.aligned import EmbeddingFinder, FaceEmbedding
from tensormachines.core.model.preprocessor import Preprocessor
from tensormachines.core.model.verification import verify


def pair_reading(source: Source, limits: Limits) -> Reading:
    if source.numbers is not None or len(source.uploads) > 2:
        raise _not_two("numbers" if source.numbers is not None else len(source.uploads))
    prepare = Preprocessor(
        finder=EmbeddingFinder(),
        extractors=(FaceEmbedding(),),
        largest_only=True,
        networks=networks.run,
    )
    return Reading(source, ReadOptions(prepare=prepare), limits, labelled=False)


def verification(queries: Queries, stranger_rate: float) -> dict[str, Any]:
    if (count := len(queries.indices) + len(queries.faceless)) != 2:
        raise _not_two(count)
    if queries.faceless:
        raise DataError(f"{no_face(queries.faceless[0])} Send a photo that shows one.")
    faces = [face for part in queries.parts for face in part.originals or ()]
    first, second = (face.extracted[FaceEmbedding.key][0] for face in faces)
    boxes = [box._asdict() for box in queries.boxes if box]
    return verify(first, second, stranger_rate)._asdict() | {"boxes": boxes}


def _not_two(found: object) -> DataError:
    return DataError(f"Send two photos as `files`: this request has {found}.", "files")
