"""Giving each sample its label, group and side of a split, from wherever the upload has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tensormachines.app.readers.batches import Batch
from tensormachines.app.readers.contents import Contents, Text
from tensormachines.app.readers.formats.archives import archive_stem
from tensormachines.app.readers.formats.named_arrays import names_labels
from tensormachines.app.readers.gathering import share_out
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.files import FileNames, LabelFile, read_label_file
from tensormachines.app.readers.labels.paths import (
    are_camera_folders,
    folder_classes,
    name_classes,
    split_of,
    stem,
)
from tensormachines.app.readers.labels.values import (
    array_labels,
    checked_labels,
    one_each,
    text_label,
)
from tensormachines.app.readers.results import LabelSource, Upload
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Label, label_key


def label_batches(
    contents: Contents, label_files: list[LabelFile], uploads: Sequence[Upload]
) -> LabelSource:
    labeller = _Labeller(contents, contents.batches, _mark_splits(contents.batches))
    source = labeller.label(label_files, [one for one in uploads if one.field == "labels"])
    if source == "none" and contents.options.fields.labels_from is None:
        contents.notes.append(
            "No labels were found: class folders, `labels`, `label_column` or "
            "`labels_from=names` would give them."
        )
    labeller.group([one for one in uploads if one.field == "groups"])
    for text in contents.texts:
        contents.skip(text.path, "Neither samples nor their labels.")
    return source


def _mark_splits(batches: list[Batch]) -> list[list[str]]:
    """Sets each batch's side, if there is a split, and returns its folders without that one."""
    folders = [batch.path.split("/")[:-1] for batch in batches]
    sides = {name: split_of(name) for name in {name for parts in folders for name in parts}}
    for batch, parts in zip(batches, folders, strict=True):
        if batch.split is None:
            own = [] if batch.single else [split_of(stem(batch.path))]
            packed = [split_of(stem(archive_stem(batch.archive)))] if batch.archive else []
            found = [sides[name] for name in reversed(parts)] + own + packed
            batch.split = next(filter(None, found), None)
    present = {batch.split for batch in batches}
    if "train" not in present or not present & {"test", "val"}:
        for batch in batches:
            batch.split = None
        return folders
    if None in present:
        stray = next(batch.path for batch in batches if batch.split is None)
        raise DataError(f"{stray} lies outside train and test: move it into one of them.")
    return [[name for name in parts if not sides[name]] for parts in folders]


@dataclass
class _Labeller:
    contents: Contents
    batches: list[Batch]
    folders: list[list[str]]

    def __post_init__(self) -> None:
        self.fields = self.contents.options.fields
        self.paths = [batch.path for batch in self.batches]

    @cached_property
    def _file_names(self) -> FileNames:
        return FileNames(self.paths)

    def label(self, label_files: list[LabelFile], uploads: list[Upload]) -> LabelSource:
        wanted = self.fields.labels_from
        if self.fields.labels is not None or uploads:
            if wanted is not None and not (uploads and wanted == "table"):
                raise OptionError(
                    f"`labels` and `labels_from={wanted}` disagree: give one of them."
                )
            if uploads:
                self._assign_files("labels", self._read_uploads(uploads))
                return "table"
            self._assign("labels", "`labels`", self.fields.labels)
            return "field"
        if wanted in (None, "table") and any(batch.labels for batch in self.batches):
            self._check_labelled()
            return "table" if self.batches[0].columns else "array"
        for batch in self.batches:
            batch.labels = None
        if wanted in (None, "table") and (found := label_files or self._find_label_files()):
            self._assign_files("labels", found)
            return "table"
        if wanted == "table":
            raise OptionError(
                "`labels_from=table` needs a CSV of file names and labels among `files`."
            )
        return "none" if wanted == "none" else self._label_by_paths()

    def group(self, uploads: list[Upload]) -> None:
        groups = self.fields.groups
        if uploads:
            self._assign_files("groups", self._read_uploads(uploads))
        elif isinstance(groups, list):
            self._assign("groups", "`groups`", groups)
        elif groups is not None and self.batches[0].columns is None:
            raise OptionError("`groups` is a single value: give one for each sample.")

    def _label_by_paths(self) -> LabelSource:
        """A test part may come without labels, which must not cost the training part its own."""
        training = self._part(None, "train")
        source, names = training._from_paths()
        batches = training.batches
        if len(batches) < len(self.batches):
            try:
                both = self._from_paths()
            except DataError:
                if names is None:  # normal samples alone, to be tested against anomalies
                    held_out = self._part("test", "val")
                    (source, names), batches = held_out._from_paths(), held_out.batches
            else:
                if both[1] and source in (both[0], "none"):
                    (source, names), batches = both, self.batches
        for batch, name in zip(batches, names or (), strict=False):
            batch.labels = [text_label(name)] * len(batch)
        if names:
            example = f"{batches[0].path} is {names[0]}"
            self.contents.notes.append(f"Labels were taken from the {source}: {example}.")
        return source

    def _part(self, *sides: str | None) -> "_Labeller":
        kept = [at for at, batch in enumerate(self.batches) if batch.split in sides]
        return _Labeller(
            self.contents, [self.batches[at] for at in kept], [self.folders[at] for at in kept]
        )

    def _from_paths(self) -> tuple[LabelSource, list[str] | None]:
        wanted, target = self.fields.labels_from, self.contents.options.target
        if wanted == "names":
            return "names", name_classes(self.paths, demanded=True)
        classes = folder_classes(self.paths, self.folders, self.fields.folder_level)
        if classes and (wanted or self.fields.folder_level or not are_camera_folders(classes)):
            return "folders", classes
        folder = [parts[-1] for parts in self.folders if parts]
        if wanted != "folders":
            known = set(map(label_key, target.classes)) if target else set()
            own_files = all(
                batch.single or batch.archive or isinstance(batch.values, list)
                for batch in self.batches
            )
            names = name_classes(self.paths, demanded=False) if own_files else None
            one_new = target and names and (not folder or names[0] in known)
            if names and (len(set(names)) > 1 or one_new) and not known.intersection(folder):
                return "names", names
        archives = [stem(archive_stem(batch.archive)) for batch in self.batches if batch.archive]
        all_packed = len(archives) == len(self.batches) and not self.batches[0].split
        if all_packed and len(set(archives)) > 1 and not folder:
            return "folders", archives
        if folder and (target or wanted == "folders"):
            return "folders", folder
        if wanted == "folders":
            raise OptionError(
                f"`labels_from=folders` needs class folders, and {self.paths[0]} has none."
            )
        return "none", None

    def _find_label_files(self) -> list[LabelFile]:
        """Beside class folders, a table counts only if it says that it holds labels."""
        demanded = self.fields.labels_from == "table"
        has_folders = len({tuple(parts) for parts in self.folders}) > 1
        found = []
        for text in list(self.contents.texts):
            try:
                file = self._read(text)
            except DataError:
                named = names_labels(stem(text.path))
                if demanded or named or (text.path.lower().endswith("sv") and not has_folders):
                    raise
                continue
            if file is None or not (file.listed or file.by_path):
                continue
            if demanded or (file.declared + bool(file.by_path) + (not has_folders) > 1):
                found.append(file)
                self.contents.texts.remove(text)
        return [file for file in found if file.by_path] or found

    def _read(self, text: Text) -> LabelFile | None:
        with blaming(text.path):
            return read_label_file(
                text.path, text.kind, text.content, self._file_names, self.fields
            )

    def _read_uploads(self, uploads: list[Upload]) -> list[LabelFile]:
        given = Contents(self.contents.options, self.contents.allowance)
        given.read(uploads)
        files = [self._read(text) for text in given.texts]
        for batch, values in given.bare:
            with blaming(batch.path):
                files.append(LabelFile(batch.path, array_labels(batch.path, values)))
        if not files or None in files:
            raise DataError(
                f"{uploads[0].name} in `{uploads[0].field}` names none of the files: send one "
                "value a line, a .npy vector, or a table of file names and values."
            )
        return list(filter(None, files))

    def _assign_files(self, role: str, files: list[LabelFile]) -> None:
        names = ", ".join(file.name for file in files)
        self.contents.notes.append(f"{role.capitalize()} were taken from {names}.")
        if all(file.by_path is None for file in files):
            self._assign(role, names, [value for file in files for value in file.listed or ()])
            return
        by_path = {path: value for file in files for path, value in (file.by_path or {}).items()}
        for batch in self.batches:
            if batch.path in by_path:
                setattr(batch, role, [by_path[batch.path]] * len(batch))
            elif batch.split in (None, "train"):
                raise DataError(
                    f"{batch.path} has no row in {names}: add one, or leave the file out."
                )
        if unmatched := sum(file.unmatched for file in files):
            self.contents.notes.append(f"Rows of {names} that name no uploaded file: {unmatched}.")

    def _assign(self, role: str, name: str, given: list[Label] | Label | None) -> None:
        """One value a sample, one a file, or one for all."""
        count, turns = sum(map(len, self.batches)), self.contents.turns
        if isinstance(given, list) and count != len(given) == len(turns) > 1:
            values = checked_labels(name, given)
            shares = [[one] * len(batch) for one, batch in zip(values, turns, strict=True) if batch]
        else:
            values = one_each(name, given, count, lenient=self.contents.options.target is not None)
            shares = share_out(values, self.batches)
        for batch, share in zip(self.batches, shares, strict=True):
            setattr(batch, role, share)

    def _check_labelled(self) -> None:
        training = self._part(None, "train").batches
        for batch in training if any(batch.labels for batch in training) else ():
            if batch.labels is None:
                raise DataError(
                    f"{batch.path} has no labels, unlike other files: add them, or leave it out."
                )
