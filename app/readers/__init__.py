"""Uploads as people have them, turned into samples and labels."""

from tensormachines.app.readers.formats.json_body import (
    JSON_MEMORY,
    JsonFiles,
    read_json,
)
from tensormachines.app.readers.labels.values import typed_form
from tensormachines.app.readers.options import Columns, Limits, ModelInput, ReadFields, ReadOptions
from tensormachines.app.readers.queries import json_queries, npy_queries, read_queries
from tensormachines.app.readers.quick import is_quick_to_read
from tensormachines.app.readers.results import Dataset, Faceless, Queries, Upload
from tensormachines.app.readers.tables.encoding import shown_row
from tensormachines.app.readers.training import read_training

__all__ = [
    "JSON_MEMORY",
    "Columns",
    "Dataset",
    "Faceless",
    "JsonFiles",
    "Limits",
    "ModelInput",
    "Queries",
    "ReadFields",
    "ReadOptions",
    "Upload",
    "is_quick_to_read",
    "json_queries",
    "npy_queries",
    "read_json",
    "read_queries",
    "read_training",
    "shown_row",
    "typed_form",
]
