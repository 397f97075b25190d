"""Stored models in Python, answering through the same code as the service."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from tensormachines.app.errors import NotFoundError
from tensormachines.app.readers import Queries, ReadFields, Upload, json_queries, read_queries
from tensormachines.app.readers.file_samples import is_one_sample, real_numbers, samples_first
from tensormachines.app.schemas.answering import EvaluateFields, ExplainFields, PredictFields
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.serving.answers import Prediction, evaluation, predictions
from tensormachines.app.serving.heat_maps import explanation
from tensormachines.app.serving.reading import read_options
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store, StoredModel, read_model_file
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Label

File = str | os.PathLike[str] | bytes | Image
Inputs = Array | File | Sequence[Any]
_FILE_TYPES = (str, os.PathLike, bytes, Image)


def load(model: str | os.PathLike[str], store: str | os.PathLike[str] | None = None) -> "Loaded":
    """Open a .joblib file, or the model `name` or `name:version` of a store.

    store: left out, TENSORMACHINES_STORE or else ./models_store.
    Model files are pickles, so open only those that you trust.
    """
    settings, path = Settings(), Path(model)
    if path.suffix == ".joblib" and store is None:
        path.stat()  # A missing file is not a damaged one.
        return Loaded(read_model_file(path), settings)
    root = Path(store or settings.store)
    if not (root / "store.db").exists():
        raise NotFoundError(f"There is no store in {root}: give its folder as `store`.")
    opened = Store(root)
    return Loaded(opened.read(opened.resolve(str(model))), settings)


@dataclass(frozen=True)
class Loaded:
    """One version of a model.

    Inputs are an array or a list of samples, or files: a path, a folder, a file's bytes, a
    Pillow image, or a list of those. Keyword arguments are the fields of the route of that name.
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
    def report(self) -> dict[str, Any]:
        return self._stored.report

    def predict(self, inputs: Inputs, **fields: Any) -> list[Prediction]:
        """The `predictions` of POST /predict."""
        given = parse_fields(PredictFields, fields | {"model": self.name})
        queries = self._read(inputs, given)
        return predictions(self._stored.model, queries, given.top_k, given.false_alarm_rate)

    def evaluate(self, inputs: Inputs, labels: Any = None, **fields: Any) -> dict[str, Any]:
        """The metrics of POST /evaluate."""
        labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
        given = parse_fields(EvaluateFields, fields | {"model": self.name, "labels": labels})
        queries = self._read(inputs, given, labelled=True)
        return evaluation(self._stored.model, queries, given.normal, given.false_alarm_rate)

    def explain(self, inputs: Inputs, **fields: Any) -> dict[str, Any]:
        """The answer of POST /explain for one sample, with `importance` as an array."""
        given = parse_fields(ExplainFields, fields | {"model": self.name})
        return explanation(self._stored.model, self._read(inputs, given), given)

    def _read(self, inputs: Inputs, fields: ReadFields, labelled: bool = False) -> Queries:
        options = read_options(
            self._stored, fields, self._settings.memory_budget, labelled=labelled
        )
        if isinstance(inputs, np.ndarray):
            assert options.model
            values = real_numbers("The array", inputs)
            single = is_one_sample(values.shape, options.model)
            samples, _ = samples_first(values, options, single=single)
            return json_queries(samples, options, labelled=labelled)
        items: list[Any] = [inputs] if isinstance(inputs, _FILE_TYPES) else list(inputs)
        if not items:
            raise DataError("There are no samples: give an array or some files.")
        if all(isinstance(item, _FILE_TYPES) for item in items):
            return read_queries(list(_uploads(items)), options, self._settings, labelled=labelled)
        arrays = [np.asarray(item) for item in items]
        alike = len({array.shape for array in arrays}) == 1
        return json_queries(np.stack(arrays) if alike else arrays, options, labelled=labelled)


def _uploads(files: Sequence[File]) -> Iterator[Upload]:
    for index, file in enumerate(files):
        if isinstance(file, bytes):
            yield Upload(f"input {index}", file)
        elif isinstance(file, Image):  # its array may hold palette indices or inks, not levels
            file.save(saved := io.BytesIO(), "TIFF", compression="raw", exif=file.getexif())
            yield Upload(f"input {index}", saved.getvalue())
        elif (path := Path(file)).is_dir():
            for member in sorted(filter(Path.is_file, path.rglob("*"))):
                yield Upload(member.relative_to(path).as_posix(), member)
        else:
            yield Upload(path.as_posix(), path.resolve(strict=True))
