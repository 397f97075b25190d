"""What selection gives: everything that fitting needs beside the samples."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from tensormachines.core import priors
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.refining import given_settings
from tensormachines.core.solvers.fit import Fit

Family = Literal["classifier", "ocstm", "residual"]


class Evidence(NamedTuple):
    """What selection has already worked out for its winner, which a fit on that set can reuse.

    scores: held out by `method`, (sample, class).
    predicted: (sample,), the held-out classes, where selecting too was done without the sample.
    """

    tensors: Array
    method: str
    scores: Array | None = None
    fitted: Fit | None = None
    predicted: Array | None = None


@dataclass(frozen=True)
class Recipe:
    """parts: a view and a machine's settings; the residual has several.

    n_samples, n_classes, validated: of the set that it was selected on.
    tried, notes, warnings: for the report. A warning says what was missing, and the remedy.
    """

    family: Family
    parts: list[Candidate]
    n_samples: int
    n_classes: int
    validated: bool
    tried: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Without the views, which the model holds."""
        family = {} if self.family == "classifier" else {"algorithm": self.family}
        return {
            "parts": [part.params() | family for part in self.parts],
            "n_samples": self.n_samples,
            "n_classes": self.n_classes,
            "validated": self.validated,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    @classmethod
    def of(cls, model: Model) -> Self:
        stored = dict(model.recipe)
        params = stored.pop("parts")
        parts = [
            Candidate.from_params(view, own)
            for (view, _), own in zip(model.head.parts, params, strict=True)
        ]
        family: Family = "classifier" if model.classes else params[0]["algorithm"]
        return cls(family, parts, tried=model.report["tried"], **stored)

    def is_outgrown_by(self, data: TrainingSet) -> bool:
        sizes = (len(data), self.n_samples), (data.n_classes, self.n_classes)
        resized = any(max(pair) >= priors.OUTGROWN * min(pair) for pair in sizes)
        return resized or self.validated != data.testable.any()

    def for_set(self, data: TrainingSet, options: Options) -> Self:
        """With its views fitted to other samples, and the settings that are not stored."""
        parts = [
            replace(
                part,
                view=part.view.refit(data.features),
                spec=replace(part.spec, **given_settings(options)),
            )
            for part in self.parts
        ]
        return replace(self, parts=parts)
