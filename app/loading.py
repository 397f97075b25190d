"""Stored models in Python, answering through the same code as the service."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from tensormachines.app import networks
from tensormachines.app.readers import Queries, ReadOptions, Upload
from tensormachines.app.readers.file_samples import is_one_sample, real_numbers, samples_first
from tensormachines.app.readers.formats.elements import base64_file, is_base64, table_upload
from tensormachines.app.schemas.answering import (
    EvaluateFields,
    ExplainFields,
    PredictFields,
    QueryFields,
)
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.serving.answers import Prediction
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.serving.reading import Reading, Source
from tensormachines.app.settings import Settings
from tensormachines.app.store import StoredModel, read_model_file, read_stored
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Label

File = str | os.PathLike[str] | bytes | Image
Inputs = Array | File | dict[str, Any] | Sequence[Any]
_FILE_TYPES = (str, os.PathLike, bytes, Image)


def load(model: str | os.PathLike[str], store: str | os.PathLike[str] | None = None) -> "Loaded":
    """Open an exported .zip, a .joblib file, or the model `name` or `name:version` of a store.

    store: left out, TENSORMACHINES_STORE or else ./models_store.
    An export is checked and holds no code. The rest are pickles: open only those that you trust.
    """
    settings, path = Settings(), Path(model)
    networks.use_folder(settings.networks)
    if path.suffix.lower() == ".zip" and store is None:
        from tensormachines.app.exports.reading import load_export

        return Loaded(load_export(path, settings, settings.memory_budget), settings)
    if path.suffix == ".joblib" and store is None:
        path.stat()  # A missing file is not a damaged one.
        return Loaded(read_model_file(path), settings)
    return Loaded(read_stored(Path(store or settings.store), str(model)), settings)


@dataclass(frozen=True)
class Loaded:
    """One version of a model.

    Inputs are an array or a list of samples, or files: a path, a folder, a file's bytes, a
    Pillow image, base64 or a data URL, or a list of those. For a model of a table they may be
    records or a data frame. Keyword arguments are the fields of the route of that name.
    """

    _stored: StoredModel = field(repr=False)
    _settings: Settings = field(repr=False)

    def __repr__(self) -> str:
        return f"<model {self.name}:{self.version}, {self.report['algorithm']}>"

    @property
    def name(self) -> str:
        return self._stored.name

    @property
    def version(self) -> int:
        return self._stored.version

    @property
    def classes(self) -> list[Label]:
        return self._stored.model.classes

    @property
    def threshold(self) -> float:
        """The `anomaly_score` past which `is_anomaly` is set."""
        return Predictor(self._stored, parse_fields(QueryFields, {"model": self.name})).threshold

    @property
    def report(self) -> dict[str, Any]:
        return self._stored.report

    def predict(self, inputs: Inputs, **fields: Any) -> list[Prediction]:
        """The `predictions` of POST /predict."""
        predictor, queries = self._read(inputs, PredictFields, fields)
        return predictor.predictions(queries)

    def evaluate(self, inputs: Inputs, labels: Any = None, **fields: Any) -> dict[str, Any]:
        """The metrics of POST /evaluate."""
        labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
        predictor, queries = self._read(inputs, EvaluateFields, fields | {"labels": labels})
        return predictor.evaluation(queries)

    def explain(self, inputs: Inputs, **fields: Any) -> dict[str, Any]:
        """The answer of POST /explain for one sample, with `importance` as an array."""
        predictor, queries = self._read(inputs, ExplainFields, fields)
        return predictor.explanation(queries)

    def _read(
        self, inputs: Inputs, schema: type[QueryFields], given: dict[str, Any]
    ) -> tuple[Predictor, Queries]:
        fields = parse_fields(schema, given | {"model": self.name})
        source = self._source(inputs, fields)
        if isinstance(inputs, np.ndarray):  # Its `sample_axis` has now been obeyed.
            fields.sample_axis = None
        predictor, memory = Predictor(self._stored, fields), self._settings.memory_budget
        reading = predictor.reading(source, self._settings, memory)
        return predictor, reading.within(memory, Reading.queries)

    def _source(self, inputs: Inputs, fields: QueryFields) -> Source:
        if isinstance(inputs, np.ndarray):
            values = real_numbers("The array", inputs)
            single = is_one_sample(values.shape, self._stored.model_input())
            return Source(samples_first(values, ReadOptions(fields), single=single)[0], [])
        if hasattr(inputs, "to_dict") and hasattr(inputs, "columns"):  # a data frame
            named = self._stored.columns and self._stored.columns["names"]
            inputs = inputs.to_dict("records") if named else np.asarray(inputs).tolist()
        items: list[Any] = [inputs] if isinstance(inputs, (*_FILE_TYPES, dict)) else list(inputs)
        if not items:
            raise DataError("There are no samples: give an array or some files.")
        if all(isinstance(item, _FILE_TYPES) for item in items):
            if uploads := list(_uploads(items)):
                return Source(None, uploads)
            raise DataError("The folder holds no files: give one with samples in it.")
        arrays = [np.asarray(item) for item in items]
        if any(array.dtype.kind in "OU" for array in arrays):  # records, or rows with text
            return Source(None, [table_upload("samples", items)])
        alike = len({array.shape for array in arrays}) == 1
        return Source(np.stack(arrays) if alike else arrays, [])


def _uploads(files: Sequence[File]) -> Iterator[Upload]:
    for index, file in enumerate(files):
        if isinstance(file, bytes):
            yield Upload(f"input {index}", file)
        elif isinstance(file, str) and is_base64(file) and not os.access(file, os.F_OK):
            yield Upload(name := f"input {index}", base64_file(name, file))
        elif isinstance(file, Image):  # its array may hold palette indices or inks, not levels
            file.save(saved := io.BytesIO(), "TIFF", compression="raw", exif=file.getexif())
            yield Upload(f"input {index}", saved.getvalue())
        elif (path := Path(file)).is_dir():
            for member in sorted(filter(Path.is_file, path.rglob("*"))):
                yield Upload(member.relative_to(path).as_posix(), member)
        else:
            yield Upload(path.as_posix(), path.resolve(strict=True))
