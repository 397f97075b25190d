"""Who is let in. Decided from the connection and the headers, before any of the body is read."""

import re
from hmac import compare_digest
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import Scope

from tensormachines.app.http.peers import is_own_user
from tensormachines.app.settings import Settings

OPEN_PATHS = frozenset(
    {"/", "/docs", "/openapi.json", "/health", "/v2/health/live", "/v2/health/ready"}
)
_OPEN_FOLDERS = ("/console/", "/docs/")
_PREDICT_KEY_PATHS = ("/predict", "/verify", "/metrics", "/v2")
_FORWARDING = re.compile(rb"forwarded|^via$|(real|client|connecting)-ip$|^x-original-", re.M)
_LOOPBACK_HOST = re.compile(rb"(?:localhost|127(?:\.\d{1,3}){3}|\[::1])(?::(\d{1,5}))?", re.I)


class Guard:
    def __init__(self, settings: Settings, key: str) -> None:
        """key: the one that allows everything, whether the user chose it or it was made."""
        self._key = key.encode()
        self._predict_key = (
            settings.predict_key.get_secret_value().encode() if settings.predict_key else None
        )
        self._trusts_own_user = not (settings.api_key or settings.predict_key)

    def check(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> None:
        if path in OPEN_PATHS or path.startswith(_OPEN_FOLDERS):
            return
        scheme, _, sent = headers.get(b"authorization", b"").partition(b" ")
        has_key, sent = scheme.lower() == b"bearer", sent.strip()
        if has_key and compare_digest(sent, self._key):
            return
        if self._trusts_own_user and _is_own_program(scope, headers):
            return
        if not has_key:
            raise _refusal("This request needs the API key")
        if not (self._predict_key and compare_digest(sent, self._predict_key)):
            raise _refusal("The API key is wrong")
        if path not in _PREDICT_KEY_PATHS and not path.startswith("/v2/"):
            raise HTTPException(403, "This key allows only prediction: use the main API key.")


def _refusal(cause: str) -> HTTPException:
    detail = (
        f"{cause}: send `Authorization: Bearer KEY`, with the key that `tensormachines key` prints "
        "where the service runs."
    )
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _is_own_program(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """A program of the user who runs the service, not acting for a proxy or another site's page.

    The Host counts because a foreign name can be made to resolve to this machine.
    """
    host = headers.get(b"host", b"")
    named = _LOOPBACK_HOST.fullmatch(host)
    if (
        not named
        or headers.get(b"origin") not in (None, b"http://" + host, b"https://" + host)
        or headers.get(b"sec-fetch-site") == b"cross-site"  # A page's <img> sends no Origin.
        or _FORWARDING.search(b"\n".join(headers))
        or scope["http_version"] == "1.0"  # What nginx speaks to a service unless told otherwise.
    ):
        return False
    connection = scope.get("state", {}).get("connection", {})
    if "is_own_user" not in connection:
        connection["is_own_user"] = _comes_from_own_user(scope)
    if connection["is_own_user"] is not None:
        return bool(connection["is_own_user"])
    # With no owner to go by, the fainter signs of a proxy count too.
    is_same_port = int(named[1] or 80) == scope["server"][1]
    return is_same_port and headers.get(b"connection", b"").lower() != b"close"


def _comes_from_own_user(scope: Scope) -> bool | None:
    client = scope.get("client")
    try:
        if not client or not ip_address(client[0].removeprefix("::ffff:")).is_loopback:
            return False
    except ValueError:
        return False
    return is_own_user(client, scope["server"])
