"""Who is let in. Decided from the headers alone, before any of the body is read."""

import re
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import Scope

from tensormachines.app.settings import Settings

OPEN_PATHS = frozenset(
    {"/", "/docs", "/openapi.json", "/health", "/v2/health/live", "/v2/health/ready"}
)
_OPEN_FOLDERS = ("/console/", "/docs/")
_FORWARDING = re.compile(rb"forwarded|^via$|(real|client|connecting)-ip$|^x-original-")
_HOST = re.compile(r"(?:\[(?P<bracketed>[^]]+)]|(?P<plain>[^:]+))(?::\d+)?")


class Guard:
    def __init__(self, settings: Settings, key: str) -> None:
        """key: the one that allows everything, whether the user chose it or it was made."""
        self._key = key.encode()
        self._predict_key = (
            settings.predict_key.get_secret_value().encode() if settings.predict_key else None
        )
        self._trusts_loopback = not (settings.api_key or settings.predict_key)

    def check(self, scope: Scope, path: str) -> None:
        if path in OPEN_PATHS or path.startswith(_OPEN_FOLDERS):
            return
        headers = dict(scope["headers"])
        if self._trusts_loopback and _is_local(scope.get("client"), headers):
            return
        scheme, _, sent = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            raise _refusal("This request needs the API key")
        sent = sent.strip()
        if compare_digest(sent, self._key):
            return
        if not (self._predict_key and compare_digest(sent, self._predict_key)):
            raise _refusal("The API key is wrong")
        if path not in ("/predict", "/v2") and not path.startswith("/v2/"):
            raise HTTPException(403, "This key allows only prediction: use the main API key.")


def _refusal(cause: str) -> HTTPException:
    detail = (
        f"{cause}: send `Authorization: Bearer KEY`, with the key in TENSORMACHINES_API_KEY or "
        "the one shown when the service starts."
    )
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _is_local(client: tuple[str, int] | None, headers: dict[bytes, bytes]) -> bool:
    """A program on this machine, not acting for a proxy or for another site's page.

    The Host counts because a foreign name can be made to resolve to this machine.
    """
    host = headers.get(b"host", b"")
    return (
        client is not None
        and _is_loopback(client[0])
        and _names_loopback(host)
        and headers.get(b"origin") in (None, b"http://" + host, b"https://" + host)
        and not any(map(_is_forwarding, headers))
    )


@lru_cache(256)
def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


@lru_cache(256)
def _names_loopback(host: bytes) -> bool:
    found = _HOST.fullmatch(host.decode("latin-1").lower())
    name = (found["bracketed"] or found["plain"]) if found else ""
    return name == "localhost" or _is_loopback(name)


@lru_cache(256)
def _is_forwarding(header: bytes) -> bool:
    return _FORWARDING.search(header) is not None
