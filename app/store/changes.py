"""What a job is told about a model, and what it hands back to be committed."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tensormachines.app.store.listing import EncodedListing, HeldSamples, LazyListing, Listing
from tensormachines.app.store.packs import PackRow
from tensormachines.app.store.thresholds import KeptThreshold

# What a worker calls the model file in the job's folder.
NEW_MODEL_FILE = "new-model"


@dataclass(frozen=True)
class Holdings:
    """One version of a model, and the samples of the whole model.

    in_use: the samples of that version; None if it came without them.
    held: the model's samples, in use or not, as its last job left them.
    settings: the version's, as `VersionSettings` encodes them.
    """

    model_file: Path | None = None
    checksum: int | None = None
    in_use: EncodedListing | None = None
    held: EncodedListing | None = None
    packs: tuple[Path, ...] = ()
    next_id: int = 1
    settings: bytes | None = None

    @property
    def files(self) -> set[Path]:
        return {*self.packs, *filter(None, [self.model_file])}

    def moved_to(self, folder: Path) -> Self:
        model_file = self.model_file and folder / self.model_file.name
        packs = tuple(folder / path.name for path in self.packs)
        return replace(self, model_file=model_file, packs=packs)

    def listings(self) -> tuple[Listing, Listing]:
        """The samples in use, and all that are listed. The version's labels prevail."""
        in_use = LazyListing(self.in_use).whole()
        held = {} if self.held == self.in_use else LazyListing(self.held).whole()
        return in_use, held | in_use

    def held_samples(self) -> HeldSamples:
        """The same, for those who need the entries of only a few."""
        return HeldSamples(self.in_use, self.held)


@dataclass(frozen=True)
class NewVersion:
    """labels: the key of every class that it names. in_use: None if it has no samples.

    threshold: one that had been kept for a model that is imported.
    """

    number: int
    checksum: int
    in_use: EncodedListing | None
    labels: list[str]
    summary: dict[str, Any]
    report_json: str
    settings: bytes
    threshold: KeptThreshold | None = None


@dataclass(frozen=True)
class Erasure:
    """The samples that are to go from everything stored, and the key of their class if it goes.

    former_labels: those that the class had before it was renamed or merged.
    is_in_every_version: also in those that do not use the samples, so all earlier ones go.
    """

    ids: list[int]
    digests: list[bytes]
    label: str | None = None
    is_in_every_version: bool = False
    former_labels: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [] if self.label is None else [self.label, *self.former_labels]


@dataclass(frozen=True)
class Change:
    """Its files lie in the job's folder.

    version: None if the samples in use are as they were.
    held: the model's samples from now on. counts: of samples, by what became of them.
    """

    version: NewVersion | None
    held: EncodedListing
    packs: list[PackRow] = field(default_factory=list)
    erasure: Erasure | None = None
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        return [pack.file for pack in self.packs] + [NEW_MODEL_FILE] * bool(self.version)
