"""POST /predict, /evaluate and /explain."""

from typing import Any

import orjson
from fastapi import APIRouter, Request, Response

from tensormachines.app.http.call import Call
from tensormachines.app.http.negotiation import preferred_type
from tensormachines.app.http.openapi import FLAT, UPRIGHT, in_query, request_body
from tensormachines.app.schemas.answering import (
    EvaluateFields,
    Evaluation,
    ExplainFields,
    Explanation,
    PredictFields,
    Predictions,
    QueryFields,
)
from tensormachines.app.serving.answers import evaluation, predictions
from tensormachines.app.serving.heat_maps import explanation, heat_map
from tensormachines.app.store import StoredModel

router = APIRouter(tags=["Answers"])

_LABELS = ("labels", "labels_from", "labels_key")


def _documented(schema: type[QueryFields], example: Any, *hidden: str) -> dict[str, Any]:
    own = [name for name in schema.model_fields if name not in QueryFields.model_fields]
    usually_in_query = ("model", *own, "false_alarm_rate")
    body = request_body(schema, example, hidden=(*hidden, "groups", *usually_in_query))
    return body | in_query(schema, *usually_in_query)


def _json(stored: StoredModel, members: dict[str, Any]) -> Response:
    document = {"model": stored.name, "version": stored.version} | members
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


@router.post(
    "/predict",
    summary="Get labels and anomaly scores",
    responses={200: {"model": Predictions}},
    openapi_extra=_documented(PredictFields, {"samples": [UPRIGHT, FLAT]}, *_LABELS),
)
async def predict(request: Request) -> Response:
    """Send samples as JSON, as files in a form, or as one file. Answers keep their order.

    The query's fields may be in the body instead.
    """
    async with Call(request) as call:
        stored, fields, source = await call.open(PredictFields)
        queries = await call.read(stored, fields, source)

        def respond() -> Response:
            rows = predictions(stored.model, queries, fields.top_k, fields.false_alarm_rate)
            flags = [row["is_anomaly"] for row in rows]
            call.state.metrics.count_answers(stored.name, len(queries.indices), flags.count(True))
            skipped = {"skipped": queries.skipped} if queries.skipped else {}
            return _json(stored, {"predictions": rows} | skipped)

        return await call.compute(stored, queries, respond)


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
        stored, fields, source = await call.open(EvaluateFields)
        queries = await call.read(stored, fields, source, labelled=True)

        def respond() -> Response:
            metrics = evaluation(stored.model, queries, fields.normal, fields.false_alarm_rate)
            return _json(stored, metrics)

        return await call.compute(stored, queries, respond, heavy=True)


@router.post(
    "/explain",
    summary="See what drove an answer",
    responses={200: {"model": Explanation, "content": {"image/png": {}}}},
    openapi_extra=_documented(ExplainFields, {"samples": [UPRIGHT]}, *_LABELS),
)
async def explain(request: Request) -> Response:
    """Send one sample. With `Accept: image/png` the answer is a heat map drawn over it."""
    async with Call(request) as call:
        stored, fields, source = await call.open(ExplainFields)
        queries = await call.read(stored, fields, source)
        found = await call.compute(
            stored, queries, lambda: explanation(stored.model, queries, fields), heavy=True
        )
        if preferred_type(request, "application/json", "image/png") != "image/png":
            return await call.compute(
                stored, queries, lambda: _explained(stored, found), heavy=True
            )
        # The model saw it shrunk or cropped; the map is drawn over the whole of it.
        whole = await call.read(stored, fields, source, side=fields.max_side)
        picture = await call.compute(
            stored,
            whole,
            lambda: heat_map(stored.model, whole.parts[0], found["importance"]),
            heavy=True,
        )
        return Response(picture, media_type="image/png")


def _explained(stored: StoredModel, found: dict[str, Any]) -> Response:
    # A row at a time, since orjson holds the GIL and a photo has millions of numbers.
    rows = (orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY) for row in found["importance"])
    return _json(stored, found | {"importance": list(map(orjson.Fragment, rows))})
