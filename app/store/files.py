"""Model files and sample files: dicts of builtins and arrays, which outlive refactors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensormachines.app.errors import DamagedError
from tensormachines.app.readers import Columns, ModelInput
from tensormachines.app.store.database import FORMAT, check_format
from tensormachines.app.store.disk import durable_file
from tensormachines.core.model.model import Model


@dataclass(frozen=True)
class StoredModel:
    """One version of a model.

    columns: the layout of the table that it was trained on.
    options: the training options as the user gave them, for the versions that build on it.
    """

    name: str
    version: int
    model: Model
    columns: Columns | None
    options: dict[str, Any]

    @property
    def report(self) -> dict[str, Any]:
        return self.model.report

    @property
    def cropped(self) -> bool:
        return self.model.finder is not None

    def model_input(self) -> ModelInput:
        """What the readers need to know to read samples for this version."""
        model = self.model
        return ModelInput(model.sample_shape, model.takes_pictures, self.columns, model.classes)


def write_file(path: Path, content: dict[str, Any]) -> None:
    import joblib

    with durable_file(path) as file:
        joblib.dump({"format": FORMAT, **content}, file)


def read_file(path: Path, what: str) -> dict[str, Any]:
    import joblib  # on first use, to keep it out of the start-up time

    try:
        content: dict[str, Any] = joblib.load(path)
        found = content.pop("format")
    except MemoryError:
        raise
    except Exception as error:  # unpickling damaged bytes can raise anything
        raise DamagedError(
            f"{what} is damaged or missing: restore it from a backup, serve another version, or "
            "train the model again."
        ) from error
    check_format(found, what)
    return content


def write_model_file(path: Path, stored: StoredModel) -> None:
    write_file(path, {**vars(stored), "model": stored.model.to_dict()})


def read_model_file(path: Path) -> StoredModel:
    """Open a .joblib file of a store. It is a pickle, so it must come from someone you trust."""
    content = read_file(path, f"The model file {path.parent.name}/{path.name}")
    content.pop("cropped", None)  # format 1; its report says the same
    return StoredModel(**{**content, "model": Model.from_dict(content["model"])})
