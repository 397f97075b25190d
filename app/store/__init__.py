"""Everything that the service keeps: one SQLite database, and the files that its rows name."""

from tensormachines.app.store.files import StoredModel, read_model_file
from tensormachines.app.store.models import ModelRef
from tensormachines.app.store.store import Store, read_stored

__all__ = ["ModelRef", "Store", "StoredModel", "read_model_file", "read_stored"]
