"""A model's next state while a job works it out: its samples, their labels and its options."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import Any

from tensormachines.app.errors import DamagedError
from tensormachines.app.jobs.job import ERASING_KINDS, FRESH_KINDS, Task
from tensormachines.app.readers import Columns, Dataset
from tensormachines.app.store.blobs import Spool
from tensormachines.app.store.categories import Categories, categories_of, width_of
from tensormachines.app.store.changes import NEW_MODEL_FILE, Change, Erasure, NewVersion
from tensormachines.app.store.database import json_text
from tensormachines.app.store.files import Crop, StoredModel, read_model_file, write_model_file
from tensormachines.app.store.listing import Entry, Listing, classes_of, encode_listing, key_of
from tensormachines.app.store.sample_set import SampleSet
from tensormachines.app.store.version_settings import VersionSettings
from tensormachines.core.model.model import Model
from tensormachines.core.preprocessing.images import working_side
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Label, Samples, label_key

_MODEL_DAMAGED = (
    "The file of the version that was served is damaged, so the settings were chosen afresh."
)
_SAMPLES_DAMAGED = "{} samples are left out, as their files are damaged: send them again."


class Draft:
    """held: every sample that is listed. in_use: the ids of those to train on, in order.

    base: the version that it builds on, unless it starts afresh or that one's file is damaged.
    settings: those of that version, or of the request if it starts afresh.
    named: the keys of classes that the report may name although no sample in use has them.
    """

    def __init__(self, task: Task, spool: Spool) -> None:
        holdings = task.holdings
        self.task, self.spool = task, spool
        self.samples = SampleSet(holdings.packs, spool)
        self.base: StoredModel | None = None
        self.before: Listing = {}
        self.held: Listing = {}
        self.notes: list[str] = []
        self.is_fresh = task.kind in FRESH_KINDS
        if self.is_fresh:
            request = task.request
            self.settings = VersionSettings(request.options, request.fields.get("crop", "auto"))
        else:
            self.settings = self._read_base()
            self.before, self.held = holdings.listings()
        self.in_use = dict.fromkeys(self.before)
        self.options: dict[str, Any] = dict(self.settings.options)
        self.columns: Columns | None = self.settings.columns
        self.crop: Crop = self.settings.crop
        self.had_classes = self.settings.had_classes
        self.keeps_recipe = True
        self.upload: Dataset | None = None
        self.uploaded: list[int] = []
        self.erasure: Erasure | None = None
        self.named: set[str] = set()
        self.counts: Counter[str] = Counter()

    def _read_base(self) -> VersionSettings:
        """Erasing and retraining can do without its file."""
        holdings = self.task.holdings
        assert holdings.model_file and holdings.settings
        try:
            self.base = read_model_file(holdings.model_file, holdings.checksum)
        except DamagedError:
            if self.task.kind not in (*ERASING_KINDS, "retrain"):
                raise
            self.notes.append(_MODEL_DAMAGED)
            return VersionSettings.decode(holdings.settings)
        return VersionSettings.of(self.base)

    @property
    def side(self) -> int:
        return working_side(self.options.get("shape"))

    @property
    def categories(self) -> Categories | None:
        return categories_of(self.columns)

    @property
    def input_spec(self) -> InputSpec | None:
        """That of the base, with room for the categories that its table has gained."""
        spec, categories = self.settings.input_spec, self.categories
        if not spec or categories is None or (shape := (width_of(categories),)) == spec.given_shape:
            return spec
        return replace(spec, given_shape=shape, shape=shape)

    def listing(self) -> Listing:
        """Of the samples in use."""
        return {sample: self.held[sample] for sample in self.in_use}

    def use(self, ids: Container[int]) -> None:
        self.in_use = {sample: None for sample in self.held if sample in ids}

    def leave_out_damaged(self) -> bool:
        """Stop using the samples that cannot be read. Says if there were any."""
        if lost := self.samples.unreadable(self.in_use):
            self.use(self.in_use.keys() - lost)
            self.counts["set_aside"] += len(lost)
            self.notes.append(_SAMPLES_DAMAGED.format(len(lost)))
        return bool(lost)

    def relabel(self, sample: int, label: Label | None) -> bool:
        entry = self.held[sample]
        self.held[sample] = entry._replace(label=label)
        return key_of(entry.label) != key_of(label)

    def take_in(
        self, samples: Samples, entries: list[Entry], digests: list[bytes], ids: list[int | None]
    ) -> None:
        """Put samples in use. ids: of those that the packs hold already, else None."""
        places = [place for place, sample in enumerate(ids) if sample is None]
        new = {self.task.holdings.next_id + at: entries[place] for at, place in enumerate(places)}
        if new:
            some = samples if len(new) == len(samples) else samples.take(places)
            self.samples.add(
                new, [digests[place] for place in places], some, self.side, self.categories
            )
        new_ids = iter(new)
        taken = dict(zip([sample or next(new_ids) for sample in ids], entries, strict=True))
        self.uploaded = list(taken)
        self.held |= taken
        self.in_use |= {sample: None for sample, entry in taken.items() if not entry.no_face}

    def change(self, model: Model | None) -> Change:
        """Write the new files. model: None if there was nothing to train."""
        version = self._version(model) if model else None
        is_all_used = version and version.in_use and list(self.in_use) == list(self.held)
        held = version.in_use if version and is_all_used else None
        packs = self.samples.write(self.task.folder)
        counts = dict(+self.counts)
        return Change(version, held or encode_listing(self.held), packs, self.erasure, counts)

    def _version(self, model: Model) -> NewVersion:
        task, report, ids = self.task, model.report, list(self.in_use)
        labels = {*classes_of(self.listing()), *map(label_key, model.classes), *self.named}
        if not ids and model.normal is not None:
            labels.add(label_key(model.normal))
        for suspect in report["suspects"]:
            suspect["id"] = ids[suspect["index"]] if suspect["index"] < len(ids) else None
        for sample in (sample for sample in ids if self.held[sample].no_face):
            self.held[sample] = self.held[sample]._replace(no_face=False)
        for index in model.left_out if ids else ():
            del self.in_use[ids[index]]
            self.held[ids[index]] = self.held[ids[index]]._replace(no_face=True)
            self.counts["no_face"] += 1
        # What may name people whose samples are not in this version stays where erasing reaches.
        lasting = report | {"skipped": [], "notes": self._lasting(report)}
        filed = replace(model, report=lasting, kept_threshold=None)
        had_classes = bool(model.classes) or self.had_classes
        stored = StoredModel(
            task.name, task.version, filed, self.columns, self.options, self.crop, had_classes
        )
        checksum = write_model_file(task.folder / NEW_MODEL_FILE, stored)
        in_use = encode_listing(self.listing()) if ids else None
        summary, text = _summary(report), json_text(report)
        settings = VersionSettings.of(stored).encode()
        return NewVersion(task.version, checksum, in_use, sorted(labels), summary, text, settings)

    def _lasting(self, report: dict[str, Any]) -> list[str]:
        passing = {*self.notes, *(self.upload.notes if self.upload else ())}
        return [note for note in report["notes"] if note not in passing]


def _summary(report: dict[str, Any]) -> dict[str, Any]:
    shown = {key: report[key] for key in ("algorithm", "n_samples", "sample_shape")}
    return shown | {
        "n_classes": len(report["classes"]),
        "accuracy": report["validation"]["accuracy"],
    }
