"""The fields of a request that brings no samples."""

from collections import defaultdict
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request

from tensormachines.app.http.call import merged
from tensormachines.app.readers import typed_form
from tensormachines.core.errors import OptionError


async def plain_fields(request: Request) -> dict[str, Any]:
    """From the query, and from a body in JSON or a form, if there is one."""
    pairs: list[tuple[str, Any]] = [*request.query_params.multi_items()]
    body, members = await request.body(), {}
    if body.lstrip().startswith(b"{") or "json" in request.headers.get("content-type", ""):
        members = _json_members(body)
    elif body:
        async with request.form(max_files=0) as form:
            if not form:
                raise OptionError(
                    "The body is neither JSON nor a form: send fields as one of those."
                )
            pairs += form.multi_items()
    lists: dict[str, list[str]] = defaultdict(list)
    for name, value in pairs:
        lists[name].append(value)
    return merged(typed_form(lists), members)


def _json_members(body: bytes) -> dict[str, Any]:
    try:
        members = from_json(body or b"{}")
    except ValueError as error:
        raise OptionError(f"The body is not JSON ({error}): mend it.") from None
    if not isinstance(members, dict):
        raise OptionError("The body is not a JSON object: put the fields in braces.")
    return members
