"""One job from start to end, inside a worker process: read, train, evaluate, write."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from tensormachines.app import networks
from tensormachines.app.jobs.job import READ_END, TRAIN_END, Supervisor, Task
from tensormachines.app.readers import (
    Dataset,
    ReadFields,
    ReadOptions,
    Upload,
    read_training,
)
from tensormachines.app.resources import size_text
from tensormachines.app.store.database import json_text
from tensormachines.app.store.files import StoredModel, read_model_file, write_model_file
from tensormachines.app.store.models import NEW_MODEL_FILE, NewVersion
from tensormachines.app.store.samples import Batch, Keeper, join
from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError, InputError, OptionError, TooLargeError
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import working_side
from tensormachines.core.samples import Label, LabelledSamples, label_key
from tensormachines.core.training.faces import Cropping
from tensormachines.core.training.memory import training_bytes
from tensormachines.core.training.report import Provenance
from tensormachines.core.training.train import Previous, train

_GENERAL_OPTIONS = ("features", "shape", "seed", "false_alarm_rate")


@dataclass(frozen=True)
class _Plan:
    """What to train on. `kept` are stored batches by file name; `new` is yet to be stored."""

    kept: list[tuple[str, Batch]]
    new: Batch | None
    base: StoredModel | None
    upload: Dataset | None


class _Context(NamedTuple):
    """What training is told beside the samples and options."""

    test: LabelledSamples | None
    previous: Previous | None
    cropping: Cropping
    provenance: Provenance


def run_task(task: Task, supervisor: Supervisor) -> NewVersion:
    started = time.perf_counter()
    supervisor.hold(_reading_bytes(task))
    supervisor.progress(0, "reading")
    plan = _PLANS[task.kind](task, supervisor)
    given = plan.base.options if plan.base else task.order.options
    batches = [batch for _, batch in plan.kept] + ([plan.new] if plan.new else [])
    whole = join(batches)
    origin = plan.base or plan.upload
    assert origin is not None
    fit = partial(_train, whole, _context(task, plan, started), task.memory, supervisor)
    model = _train_version(task, whole, _options(given), fit)

    supervisor.progress(TRAIN_END, "storing")
    stored = StoredModel(task.name, task.version, model, origin.columns, given)
    write_model_file(task.folder / NEW_MODEL_FILE, stored)
    names = [name for name, _ in plan.kept] + ([plan.new.write(task.folder)] if plan.new else [])
    labels = whole.classes() | (_reported_classes(plan.upload) if plan.upload else set())
    summary = _summary(model.report)
    return NewVersion(task.version, names, sorted(labels), summary, json_text(model.report))


def _reported_classes(upload: Dataset) -> set[str]:
    """Those that the report may name although no training sample has them."""
    labels = set((upload.test and upload.test.labels) or ())
    if upload.labels_from == "folders":
        labels |= {PurePosixPath(one["source"]).parent.name for one in upload.skipped} - {""}
    return set(map(label_key, labels))


def _reading_bytes(task: Task) -> int:
    """A guess, until the samples can be counted. Large uploads are photos, which shrink."""
    return min(2 * sum(file.stat().st_size for file in task.inputs), task.memory // 2)


def _options(given: dict[str, Any]) -> Options:
    options = Options(**given)
    return replace(options, shape=options.shape and tuple(options.shape))  # JSON made it a list


def _plan_training(task: Task, supervisor: Supervisor) -> _Plan:
    upload = _read(task, _options(task.order.options), None, supervisor)
    new = Batch(upload.samples, upload.labels, upload.groups, upload.sources)
    return _Plan([], new, None, upload)


def _plan_addition(task: Task, supervisor: Supervisor) -> _Plan:
    base, kept = _read_base(task, supervisor)
    if task.order.fields.get("crop") == ("none" if base.model.finder else "face"):
        raise OptionError("`crop` must stay as the model was trained: leave it out.")
    upload = _read(task, _options(base.options), base, supervisor)
    labels = _labels_to_add(upload, {label for _, old in kept for label in old.labels or ()})
    new = Batch(base.model.conform(upload.samples), labels, upload.groups, upload.sources)
    return _Plan(kept, new, base, upload)


def _labels_to_add(upload: Dataset, known: set[Label]) -> list[Label] | None:
    if not known:
        if upload.labels and (upload.labels_from == "field" or len(set(upload.labels)) > 1):
            raise DataError(
                "The new samples have labels, but the model was trained without: to add them all "
                "as normal samples, leave out `labels` and send labels_from=none."
            )
        return None
    if upload.labels is None and len(known) > 1:
        raise DataError("The new samples have no labels: say what they are with `labels`.")
    return upload.labels or [*known] * len(upload.samples)


def _plan_removal(task: Task, supervisor: Supervisor) -> _Plan:
    """Batches that hold the class go with their versions; what else they hold is stored anew."""
    base, batches = _read_base(task, supervisor)
    key = task.order.label
    kept = [(name, batch) for name, batch in batches if key not in batch.classes()]
    rests = [batch.without(key) for _, batch in batches if key in batch.classes()]
    rests = [rest for rest in rests if rest.labels]
    if not kept and not rests:
        raise DataError(f"That is the only class: erase it with DELETE /models/{task.name}.")
    return _Plan(kept, join(rests) if rests else None, base, None)


_PLANS = {"train": _plan_training, "add_samples": _plan_addition, "remove_class": _plan_removal}


def _read_base(task: Task, supervisor: Supervisor) -> tuple[StoredModel, list[tuple[str, Batch]]]:
    model_file, *batches = task.base
    base = read_model_file(model_file)
    return base, [(path.name, Batch.read(path, bool(base.model.finder))) for path in batches]


def _read(
    task: Task, options: Options, base: StoredModel | None, supervisor: Supervisor
) -> Dataset:
    uploads = [Upload(name, task.folder / file, field) for name, file, field in task.order.uploads]
    finds_faces = bool(base.model.finder) if base else task.order.fields.get("crop") == "face"
    reading = ReadOptions(
        fields=ReadFields(**task.order.fields),
        model=base.model_input() if base else None,
        prepare=Keeper(working_side(options.shape), needs_pictures=finds_faces),
        shape=options.shape,
        memory=task.memory,
        threads=supervisor.threads(),
    )
    return read_training(
        uploads,
        reading,
        task.limits,
        lambda share, stage: supervisor.progress(share * READ_END, stage),
    )


def _train_version(
    task: Task, batch: Batch, options: Options, fit: Callable[[Options, list[str]], Model]
) -> Model:
    """Options that need two classes rest while removals have left one: erasing comes first."""
    try:
        return fit(options, [])
    except InputError as error:
        if task.kind == "train" or len(batch.classes()) != 1 or options.normal is not None:
            if task.kind != "remove_class":
                raise
            raise type(error)(
                f"Nothing was erased, as the rest cannot be trained. {error} To erase everything, "
                f"use DELETE /models/{task.name}."
            ) from None
    general = {name: getattr(options, name) for name in _GENERAL_OPTIONS}
    note = (
        "Only one class is left, so this version is a one-class model. The options that it was "
        "first trained with apply again once a second class is added."
    )
    return fit(Options(**general), [note])


def _train(
    batch: Batch,
    context: _Context,
    memory: int,
    supervisor: Supervisor,
    options: Options,
    notes: list[str],
) -> Model:
    values = batch.samples.values
    shapes = {one.shape for one in values} if isinstance(values, list) else {values.shape[1:]}
    shape = max(shapes, key=math.prod)
    needed = training_bytes(len(values), shape, len(batch.classes()), options, memory)
    needed += sum(one.nbytes for one in values) if isinstance(values, list) else values.nbytes
    if needed > memory:
        raise TooLargeError(
            f"Training on {len(values):,} samples of shape {list(shape)} needs about "
            f"{size_text(needed)} of memory, and a job may take {size_text(memory)}: send fewer "
            "or smaller samples, or raise the setting `memory_budget`."
        )
    supervisor.hold(needed)
    supervisor.progress(READ_END, "training")
    return train(
        batch.samples,
        batch.labels,
        options,
        groups=batch.groups,
        sources=batch.sources,
        test=context.test,
        previous=context.previous,
        cropping=context.cropping,
        provenance=replace(context.provenance, notes=[*context.provenance.notes, *notes]),
        compute=Compute(memory, supervisor.threads(), networks.run, supervisor.progress).during(
            READ_END, TRAIN_END
        ),
    )


def _context(task: Task, plan: _Plan, started: float) -> _Context:
    upload, base, fields = plan.upload, plan.base, ReadFields(**task.order.fields)
    if upload:
        provenance = Provenance(upload.labels_from, upload.skipped, upload.notes, started)
    else:
        assert base is not None
        provenance = Provenance(base.report["labels_from"], started=started)
    test = upload.test if upload else None
    return _Context(
        LabelledSamples(test.samples, test.labels, sources=test.sources) if test else None,
        Previous(base.model) if base else None,
        Cropping(fields.crop, may_drop_classes=fields.skip_damaged),
        provenance,
    )


def _summary(report: dict[str, Any]) -> dict[str, Any]:
    shown = {key: report[key] for key in ("algorithm", "n_samples", "sample_shape")}
    return shown | {
        "n_classes": len(report["classes"]),
        "accuracy": report["validation"]["accuracy"],
    }
