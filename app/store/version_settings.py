"""What a version was trained with. The database has a copy, in case its file is damaged."""

import pickle
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tensormachines.app.readers import Columns
from tensormachines.app.store.blobs import compress, decompress
from tensormachines.app.store.files import Crop, StoredModel
from tensormachines.core.preprocessing.input_spec import InputSpec


@dataclass(frozen=True)
class VersionSettings:
    """options, crop, columns, had_classes: as in `StoredModel`.

    features, labels_from: as in its report.
    input_spec: None if its file was damaged already when the store was migrated.
    """

    options: dict[str, Any] = field(default_factory=dict)
    crop: Crop = "auto"
    columns: Columns | None = None
    had_classes: bool = False
    features: Any = None
    labels_from: str = "none"
    input_spec: InputSpec | None = None

    @classmethod
    def of(cls, stored: StoredModel) -> Self:
        report = stored.report
        return cls(
            *(stored.options, stored.crop, stored.columns, stored.had_classes),
            *(report["params"].get("features"), report["labels_from"], stored.model.input_spec),
        )

    @classmethod
    def from_report(cls, report: dict[str, Any]) -> Self:
        """As much as a report of format 1 tells."""
        return cls(
            options={"algorithm": report["algorithm"]},
            crop="face" if report["crop"] == "face" else "auto",
            had_classes=bool(report["classes"]),
            features=report["params"].get("features"),
            labels_from=report["labels_from"],
        )

    def encode(self) -> bytes:
        return compress(pickle.dumps(asdict(self), 5))

    @classmethod
    def decode(cls, content: bytes) -> Self:
        stored = pickle.loads(decompress(content))
        spec = stored["input_spec"]
        return cls(**stored | {"input_spec": spec and InputSpec(**spec)})
