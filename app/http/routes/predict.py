"""POST /predict, /evaluate and /explain."""

from functools import partial
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response

from tensormachines.app.http.call import Call
from tensormachines.app.http.negotiation import preferred_type
from tensormachines.app.http.openapi import FLAT, UPRIGHT, deferred, in_query, request_body
from tensormachines.app.readers import Queries
from tensormachines.app.schemas.answering import (
    EvaluateFields,
    Evaluation,
    ExplainFields,
    Explanation,
    PredictFields,
    Predictions,
    QueryFields,
)
from tensormachines.app.serving.answers import rows
from tensormachines.app.serving.csv_answers import csv_text
from tensormachines.app.serving.heat_maps import heat_map
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.serving.reading import Reading
from tensormachines.core.samples import Samples

router = APIRouter(tags=["Answers"])

_JSON, _CSV, _PNG = "application/json", "text/csv", "image/png"
_LABELS = ("labels", "labels_from", "label_file", "folder_level")


@deferred
def _documented(schema: type[QueryFields], example: Any, *hidden: str) -> dict[str, Any]:
    own = [name for name in schema.model_fields if name not in QueryFields.model_fields]
    usually_in_query = ("model", *own, "false_alarm_rate")
    body = request_body(schema, example, hidden=(*hidden, "groups", *usually_in_query))
    return body | in_query(schema, *usually_in_query)


def _json(predictor: Predictor, members: dict[str, Any]) -> Response:
    body = orjson.dumps(predictor.heading() | members, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type=_JSON)


@router.post(
    "/predict",
    summary="Get labels and anomaly scores",
    responses={200: {"model": Predictions, "content": {_CSV: {}}}},
    openapi_extra=_documented(PredictFields, {"samples": [UPRIGHT, FLAT]}, *_LABELS),
)
async def predict(request: Request) -> Response:
    """Send samples as JSON, as files in a form, or as one file. Answers keep their order.

    The query's fields may be in the body instead. With `Accept: text/csv` the answer is a table.
    """
    async with Call(request) as call:
        predictor, source = await call.open(PredictFields)
        queries = await call.read(predictor, source, Reading.queries)

        def respond() -> Response:
            columns = predictor.columns(queries)
            call.state.metrics.count_answers(predictor.stored.name, columns["is_anomaly"])
            predictions = rows(columns, queries)
            if preferred_type(request, _JSON, _CSV) == _CSV:
                return Response(csv_text(predictions), media_type=_CSV)
            members = {"skipped": queries.skipped} if queries.skipped else {}
            return _json(predictor, {"predictions": predictions} | members)

        return await call.compute(predictor, queries, respond)


@router.post(
    "/evaluate",
    summary="Measure a model on labelled samples",
    responses={200: {"model": Evaluation}},
    openapi_extra=_documented(
        EvaluateFields, {"samples": [UPRIGHT, FLAT], "labels": ["upright", "flat"]}
    ),
)
async def evaluate(request: Request) -> Response:
    """Labels are found as for /train. Labels that the model does not know count as anomalies."""
    async with Call(request) as call:
        predictor, source = await call.open(EvaluateFields)
        queries = await call.read(predictor, source, Reading.queries)

        def respond() -> Response:
            return _json(predictor, predictor.evaluation(queries))

        return await call.compute(predictor, queries, respond, heavy=True)


@router.post(
    "/explain",
    summary="See what drove an answer",
    responses={200: {"model": Explanation, "content": {_PNG: {}}}},
    openapi_extra=_documented(ExplainFields, {"samples": [UPRIGHT]}, *_LABELS),
)
async def explain(request: Request) -> Response:
    """Send one sample. With `Accept: image/png` the answer is a heat map drawn over it."""
    async with Call(request) as call:
        predictor, source = await call.open(ExplainFields)
        assert isinstance(predictor.fields, ExplainFields)
        if preferred_type(request, _JSON, _PNG) == _PNG:
            read = partial(Reading.queries_and_backdrop, side=predictor.fields.max_side)
            queries, backdrop = await call.read(predictor, source, read)
            respond = partial(_drawn, predictor, queries, backdrop)
        else:
            queries = await call.read(predictor, source, Reading.queries)
            respond = partial(_explained, predictor, queries)
        return await call.compute(predictor, queries, respond, heavy=True)


def _drawn(predictor: Predictor, queries: Queries, backdrop: Samples | None) -> Response:
    importance = predictor.explanation(queries)["importance"]
    picture = heat_map(predictor.model, backdrop or queries.parts[0], importance)
    return Response(picture, media_type=_PNG)


def _explained(predictor: Predictor, queries: Queries) -> Response:
    found = predictor.explanation(queries)
    # A row at a time, since orjson holds the GIL and a photo has millions of numbers.
    texts = (orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY) for row in found["importance"])
    return _json(predictor, found | {"importance": list(map(orjson.Fragment, texts))})
