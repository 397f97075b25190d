"""The sparse text format of LIBSVM and SVMlight."""

import io
from typing import Any

import numpy as np

from tensormachines.app.readers.file_samples import FileSamples, check_finite
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.labels.values import array_labels
from tensormachines.app.readers.options import Columns, ModelInput
from tensormachines.app.readers.tables.cells import text_lines
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

_MEMORY_PER_BYTE = 8
_BYTES_A_NAME = 100
_LABEL = "label"


def read_libsvm(
    files: list[tuple[str, bytes]],
    model: ModelInput | None,
    encoding: str | None,
    allowance: Allowance,
) -> list[FileSamples]:
    """All at once, since no file says how many features there are, nor whether 0 is one."""
    loaded = [_load(name, content, encoding, allowance) for name, content in files]
    indices = [matrix.indices for matrix, _ in loaded if matrix.nnz]
    first = min([1, *(int(one.min()) for one in indices)])
    end = max([first, *(int(one.max()) for one in indices)]) + 1
    names = (model.columns["names"] or []) if model and model.columns else []
    if model and names[:2] in ([_LABEL, "0"], [_LABEL, "1"]):
        # Training never saw the other features, so they have no weight.
        first, end = int(names[1]), int(names[1]) + len(names) - 1
    elif model:
        end = max(end, first + int(np.prod(model.sample_shape)))
    width, parts = end - first, []
    allowance.keep(files[0][0], width * _BYTES_A_NAME)
    for (name, _), (matrix, labels) in zip(files, loaded, strict=True):
        allowance.keep_array(name, (len(labels), width), 8)
        matrix.resize(len(labels), end)
        values = matrix[:, first:].toarray()
        check_finite(name, values)
        parts.append(FileSamples(name, values, labels=array_labels(name, labels)))
    titles = [_LABEL, *map(str, range(first, end))]
    columns = Columns(names=titles, width=width + 1, features=[*range(1, width + 1)], label=0)
    for part in parts:
        part.columns = columns
    return parts


def _load(
    name: str, content: bytes, encoding: str | None, allowance: Allowance
) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file

    allowance.check_room(name, len(content) * _MEMORY_PER_BYTE)
    text = "".join(text_lines(name, content, encoding)).encode()
    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise DataError(
            f"{name} is not valid LIBSVM text ({str(error)[:120]}): write each row as one label "
            "and `index:value` pairs in rising order."
        ) from None
    return matrix, labels
