"""Uploads as people have them, turned into samples and labels."""

from tensormachines.app.readers.options import Columns, Limits, ReadFields, ReadOptions, Target
from tensormachines.app.readers.results import Dataset, Faceless, Queries, Skipped, Upload

__all__ = [
    "Columns",
    "Dataset",
    "Faceless",
    "Limits",
    "Queries",
    "ReadFields",
    "ReadOptions",
    "Skipped",
    "Target",
    "Upload",
]
