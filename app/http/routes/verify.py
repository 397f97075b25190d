"""POST /verify."""

import orjson
from fastapi import APIRouter, Request, Response

from tensormachines.app.http.call import Call
from tensormachines.app.http.openapi import request_body
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.schemas.verification import Verification, VerifyFields
from tensormachines.app.serving.reading import Reading
from tensormachines.app.serving.verification import pair_reading, verification

router = APIRouter(tags=["Answers"])

_BODY = request_body(VerifyFields, {})
# No photo is short enough for an example, and the form is what people try first.
_CONTENT = _BODY["requestBody"]["content"]
del _CONTENT["application/json"]["example"]
_CONTENT["application/json"] = _CONTENT.pop("application/json")


@router.post(
    "/verify",
    summary="Tell whether two photos show one person",
    responses={200: {"model": Verification}},
    openapi_extra=_BODY,
)
async def verify(request: Request) -> Response:
    """Send two photos as `files`, or in base64 as `samples`. It needs no model.

    The largest face of each is compared. A photo that shows none is refused.
    """
    async with Call(request) as call:
        source, given = await call.source()
        fields = parse_fields(VerifyFields, given)
        queries = await call.read_apart(pair_reading(source, call.limits), Reading.queries)
        answer = verification(queries, fields.stranger_rate)
        return Response(orjson.dumps(answer), media_type="application/json")
