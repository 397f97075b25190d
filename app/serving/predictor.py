"""One model with one set of fields: /predict, /evaluate, /explain, V2 and `load` all go through it.

It says how the samples are to be read and answers them. Where that runs is up to the caller.
"""

from functools import cached_property
from typing import Any

from tensormachines.app import networks
from tensormachines.app.readers import Limits, Queries, ReadOptions
from tensormachines.app.schemas.answering import (
    EvaluateFields,
    ExplainFields,
    PredictFields,
    QueryFields,
)
from tensormachines.app.serving import answers, heat_maps
from tensormachines.app.serving.options import check_applicable
from tensormachines.app.serving.reading import Reading, Source
from tensormachines.app.store import StoredModel
from tensormachines.core.faces.occlusion import OccludingFinder
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.model.preprocessor import Preprocessor


class Predictor:
    def __init__(self, stored: StoredModel, fields: QueryFields) -> None:
        self.stored, self.model, self.fields = stored, stored.model, fields
        self._options: dict[tuple[object, ...], ReadOptions] = {}

    def reading(self, source: Source, limits: Limits, memory: int) -> Reading:
        labelled = isinstance(self.fields, EvaluateFields)
        kind = memory, source.numbers is None, *{upload.field for upload in source.uploads}
        if kind not in self._options:
            check_applicable(self.fields, self.model, source)
            self._options[kind] = self._read_options(memory, labelled)
        return Reading(source, self._options[kind], limits, labelled)

    def _read_options(self, memory: int, labelled: bool) -> ReadOptions:
        """A labelled photo gives one face."""
        model, fields = self.model, self.fields
        finder = {"auto": model.finder, "face": model.finder or FINDERS["cascade"]}.get(fields.crop)
        if finder and model.hides_strangers and isinstance(fields, ExplainFields):
            finder = OccludingFinder(fields.face)
        extractors = model.preprocessor.extractors
        prepare = Preprocessor(model.working_side, finder, extractors, labelled, networks.run)
        return ReadOptions(fields, self.stored.model_input(), prepare, memory=memory)

    @cached_property
    def threshold(self) -> float:
        """The `anomaly_score` past which this request's samples are flagged."""
        return self.model.threshold_for(self.fields.false_alarm_rate)

    def heading(self) -> dict[str, Any]:
        """What every answer begins with."""
        stored = self.stored
        return {"model": stored.name, "version": stored.version, "threshold": self.threshold}

    def columns(self, queries: Queries) -> answers.Columns:
        top_k = self.fields.top_k if isinstance(self.fields, PredictFields) else None
        return answers.columns(self.model, queries, top_k, self.fields.false_alarm_rate)

    def predictions(self, queries: Queries) -> list[answers.Prediction]:
        return answers.rows(self.columns(queries), queries)

    def evaluation(self, queries: Queries) -> dict[str, Any]:
        fields = self.fields
        assert isinstance(fields, EvaluateFields)
        return answers.evaluation(self.model, queries, fields.normal, fields.false_alarm_rate)

    def explanation(self, queries: Queries) -> dict[str, Any]:
        assert isinstance(self.fields, ExplainFields)
        return heat_maps.explanation(self.model, queries, self.fields)
