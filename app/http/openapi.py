"""The OpenAPI document, for routes that read their own bodies as well as for the rest."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec

from fastapi import FastAPI, Request, params
from fastapi.dependencies.utils import get_flat_params
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from tensormachines.app.http.auth import OPEN_PATHS
from tensormachines.app.http.problems import MEDIA_TYPE, route_path
from tensormachines.app.readers import ReadFields
from tensormachines.app.schemas.answering import Problem
from tensormachines.app.schemas.fields import refuse_unknown
from tensormachines.app.schemas.inference import InferError, InferRequest

Json = dict[str, Any]
Arguments = ParamSpec("Arguments")

_deferred: list[Callable[[], None]] = []

DESCRIPTION = """
Train a support tensor machine on a few pictures or matrices, and get labels and anomaly scores.

To try it, open **POST /train**, press *Try it out* and *Execute*: that trains the model `bars`,
which the other examples use. For files of your own, change the body's type to
`multipart/form-data`. From another machine, first give the key under **Authorize**.
"""
EXAMPLE_MODEL = "bars"
UPRIGHT = [[0, 9, 1], [0, 8, 0], [1, 9, 0]]
FLAT = [[1, 0, 0], [9, 8, 9], [0, 0, 1]]

_FILE = {"type": "string", "format": "binary"}
_FILES = {
    "type": "array",
    "items": _FILE | {"example": ""},
    "description": "Pictures, archives of them, arrays or tables, recognised by their content.",
}
_SAMPLES = {
    "type": "array",
    "minItems": 1,
    "items": {},  # Generators of clients cannot express lists of any depth.
    "description": "A list of samples: each a list of numbers, a list of rows or deeper, a picture "
    "in base64 or as a data URL, or a record with a table's column names.",
}
_LOCATION = {"Location": {"description": "Where to follow the job.", "schema": {"type": "string"}}}


def deferred(build: Callable[Arguments, Json]) -> Callable[Arguments, Json]:
    """For the `openapi_extra` of a body: it is built with the document, and not at start-up."""

    def placeholder(*arguments: Arguments.args, **named: Arguments.kwargs) -> Json:
        extra: Json = {"requestBody": {}}
        _deferred.append(lambda: extra.update(build(*arguments, **named)))
        return extra

    return placeholder


def request_body(
    schema: type[BaseModel], example: Mapping[str, Any], *, hidden: Iterable[str] = ()
) -> Json:
    """`openapi_extra` for a route that takes samples as JSON, as a form, or as one file.

    example: a JSON body that runs. hidden: fields that are accepted, but of no use here.
    """
    properties = schema.model_json_schema()["properties"]
    # The options for reading odd files come last.
    names = sorted(
        properties, key=lambda name: name != "labels" and name in ReadFields.model_fields
    )
    fields = {name: _without_default(properties[name]) for name in names if name not in hidden}
    form = {"files": _FILES} | {name: _form_field(field) for name, field in fields.items()}
    content = {
        "application/json": {
            "schema": _object({"samples": _SAMPLES} | fields, "samples"),
            "example": example,
        },
        "multipart/form-data": {"schema": _object(form, "files")},
    }
    content["application/octet-stream"] = {"schema": _FILE}
    return {"requestBody": {"required": True, "content": content}}


def in_query(schema: type[BaseModel], *names: str) -> Json:
    """`openapi_extra` for the fields that are usually sent in the query."""
    properties = schema.model_json_schema()["properties"]
    parameters = [
        {
            "name": name,
            "in": "query",
            "description": properties[name]["description"],
            "schema": _without_default(_without_null(properties[name])[0]),
        }
        | ({"example": EXAMPLE_MODEL, "required": True} if name == "model" else {})
        for name in names
    ]
    return {"parameters": parameters}


def _object(properties: Json, required: str) -> Json:
    closed = {"additionalProperties": False, "required": [required]}
    return {"type": "object", "properties": properties} | closed


def _without_null(field: Json) -> list[Json]:
    return [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]


def _without_default(field: Json) -> Json:
    """A generated client would send a default, and it would clash with the value sent elsewhere."""
    return {key: value for key, value in field.items() if key not in ("default", "examples")}


def _form_field(field: Json) -> Json:
    kinds = _without_null(field)
    kind = kinds[0] if len(kinds) == 1 and kinds[0].get("type") != "array" else {"type": "string"}
    # Without an empty example, Swagger UI fills the field with "string" or 0, and sends that.
    return kind | {"description": field["description"], "example": ""}


def describe(app: FastAPI) -> None:
    """Add what all routes share to the app's document: the key, and the form of errors."""
    generate = app.openapi

    def openapi() -> Json:
        while _deferred:
            _deferred.pop()()
        document = generate()
        components = document["components"]
        if "securitySchemes" not in components:
            _add_shared(document)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _add_shared(document: Json) -> None:
    components = document["components"]
    description = "The key that `tensormachines key` prints where the service runs."
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": description}
    }
    components["schemas"] |= models_json_schema(
        [(model, "validation") for model in (Problem, InferError, InferRequest)],
        ref_template="#/components/schemas/{model}",
    )[1]["$defs"]
    for stock in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(stock, None)
    for path, operations in document["paths"].items():
        is_v2 = path.startswith("/v2")
        media_type, name = ("application/json", "InferError") if is_v2 else (MEDIA_TYPE, "Problem")
        content = {media_type: {"schema": {"$ref": f"#/components/schemas/{name}"}}}
        for operation in operations.values():
            _add_fields_to_query(operation)
            responses = operation["responses"]
            _complete_successes(responses)
            if "422" in responses or "requestBody" in operation:
                responses["422"] = {
                    "description": "A file or field is at fault.",
                    "content": content,
                }
            responses["4XX"] = {
                "description": "The key, the model or the size is at fault.",
                "content": content,
            }
            responses["5XX"] = {
                "description": "No memory, queue or disk space just now (503, 507).",
                "content": content,
            }
            if path not in OPEN_PATHS:
                operation["security"] = [{"key": []}, {}]


def _complete_successes(responses: Json) -> None:
    if "202" in responses:
        for status in responses.keys() & {"200", "202"}:
            responses[status]["headers"] = _LOCATION
    content = responses.get("200", {}).get("content")
    if content and not content.keys() & {"application/json", "text/plain"}:
        content["application/octet-stream"] = {"schema": _FILE}  # Generators know no other files.


def _add_fields_to_query(operation: Json) -> None:
    """Where the body is one file, the query is the only place for the other fields."""
    form = operation.get("requestBody", {}).get("content", {}).get("multipart/form-data")
    if not form:
        return
    parameters = operation.setdefault("parameters", [])
    declared = {"files", *(parameter["name"] for parameter in parameters)}
    for name, field in form["schema"].get("properties", {}).items():
        if name not in declared:
            schema = {key: value for key, value in field.items() if key != "example"}
            about = {"description": schema.pop("description"), "schema": schema}
            parameters.append({"name": name, "in": "query"} | about)


async def refuse_unknown_query(request: Request) -> None:
    """A dependency of every route. Those that read their own body check their own fields."""
    route = request.scope["route"]
    is_open = route_path(request.scope) in OPEN_PATHS or not route.include_in_schema
    if not request.scope["query_string"] or is_open or "requestBody" in (route.openapi_extra or {}):
        return
    parameters = get_flat_params(route.dependant)
    known = {one.alias for one in parameters if isinstance(one.field_info, params.Query)}
    known |= {one["name"] for one in (route.openapi_extra or {}).get("parameters", ())}
    refuse_unknown(request.query_params, known)
