import http.client
import re
import sys

import httpx
import pytest
from starlette.exceptions import HTTPException

from tensormachines.app.http.auth import Guard
from tensormachines.app.settings import Settings
from tests.serving.planted import detail, stripes

OPEN = ["/", "/health", "/docs", "/openapi.json", "/docs/static/swagger-ui.css", "/v2/health/live"]
NOT_LOCAL = [
    {"Host": "faces.example"},
    {"Host": "localhost.example"},
    {"Host": "127.0.0.1.example:8000"},
    {"Origin": "http://site.example"},
    {"Origin": "http://localhost:1"},
    {"Origin": "null"},
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Host": "localhost"},
    {"Forwarded": "for=127.0.0.1"},
    {"X-Real-IP": "127.0.0.1"},
    {"Via": "1.1 proxy"},
]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def shown_key(service):
    return re.findall(r"API key.*: (\S+)", service.log)[-1]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:9", "[::1]:8000"])
def test_a_local_client_needs_no_key(service, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert service.client.get("/models", headers=headers).status_code == 200


@pytest.mark.parametrize("headers", NOT_LOCAL, ids=str)
def test_proxied_and_foreign_requests_need_the_key_that_is_shown(service, headers):
    refused = service.client.get("/models", headers=headers)
    assert "Authorization: Bearer" in detail(refused, 401)
    assert refused.headers["www-authenticate"] == "Bearer"
    assert service.client.get("/models", headers=headers | bearer("wrong")).status_code == 401
    assert service.client.get("/models", headers=headers | bearer(shown_key(service))).is_success


@pytest.mark.parametrize(
    ("client", "local"),
    [("::1", True), ("::ffff:127.0.0.1", True), ("192.0.2.1", False), (None, False)],
)
def test_only_a_loopback_address_is_local(client, local):
    scope = {"client": client and (client, 1), "headers": [(b"host", b"localhost")]}
    guard = Guard(Settings(api_key=None, predict_key=None), "key")
    if local:
        assert guard.check(scope, "/models") is None
    else:
        with pytest.raises(HTTPException, match="401"):
            guard.check(scope, "/models")


def test_only_health_and_static_pages_are_open(service):
    foreign = NOT_LOCAL[0]
    for path in OPEN:
        assert service.client.get(path, headers=foreign).status_code == 200
    for path, operations in service.client.get("/openapi.json").json()["paths"].items():
        for method in operations if "health" not in path else ():
            assert service.client.request(method, path, headers=foreign).status_code == 401


def test_the_key_is_checked_before_the_body_is_read(service):
    connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(service.url).port, timeout=60)
    connection.request("POST", "/train", headers={"Content-Length": "1000000"} | NOT_LOCAL[0])
    assert connection.getresponse().status == 401
    connection.close()


def test_plain_uvicorn_has_the_same_rules_and_the_key_outlives_a_restart(start_service, service):
    command = (sys.executable, "-m", "uvicorn", "app.main:app", "--port", "0")
    other = start_service(service.store, command=command)
    assert other.client.get("/models").status_code == 200
    assert other.client.get("/models", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == 401
    assert shown_key(other) == shown_key(service)


def test_configured_keys_bind_everyone_and_stay_out_of_the_log(start_service, service, striped):
    keyed = start_service(service.store, api_key="main-key", predict_key="lesser", access_log=True)
    request = {"model": striped, "samples": stripes(1, seed=1)[0].tolist()}
    with httpx.Client(base_url=keyed.url, trust_env=False, timeout=60) as client:
        for headers in ({}, bearer(shown_key(service))):
            assert client.post("/predict", json=request, headers=headers).status_code == 401
        assert client.get("/health").status_code == 200
        assert client.get("/models", headers=bearer("main-key")).status_code == 200
        client.headers = bearer("lesser")
        assert client.post("/predict", json=request).status_code == 200
        assert client.get(f"/v2/models/{striped}/ready").status_code == 200
        for route in ("GET /models", "GET /metrics", "POST /train", "POST /explain"):
            assert "only prediction" in detail(client.request(*route.split()), 403)
    assert keyed.stop() == 0
    assert "POST /predict" in keyed.log
    assert not re.search("main-key|lesser", keyed.log)
