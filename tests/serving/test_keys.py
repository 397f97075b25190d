import http.client
import os
import re
import socket
import subprocess
import sys

import httpx
import pytest
from starlette.exceptions import HTTPException

from tensormachines.app.http import auth
from tensormachines.app.http.auth import Guard
from tensormachines.app.settings import Settings
from tests.product.examples import clean_environment, program
from tests.serving.planted import detail, stripes

OPEN = ["/", "/health", "/docs", "/openapi.json", "/docs/static/swagger-ui.css", "/v2/health/live"]
NOT_LOCAL = [
    {"Host": "faces.example"},
    {"Host": "localhost.example"},
    {"Host": "127.0.0.1.example:8000"},
    {"Origin": "http://site.example"},
    {"Origin": "http://localhost:1"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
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


def is_let_in(client, server, headers=()):
    headers = [(b"host", b"localhost:%d" % server[1]), *headers]
    scope = {"client": client, "server": server, "headers": headers, "http_version": "1.1"}
    try:
        Guard(Settings(api_key=None, predict_key=None), "key").check(
            scope, "/models", dict(scope["headers"])
        )
    except HTTPException:
        return False
    return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who owns a socket")
@pytest.mark.parametrize(
    ("listen", "connect"), [("127.0.0.1",) * 2, ("::1",) * 2, ("::ffff:127.0.0.1", "127.0.0.1")]
)
def test_only_an_open_connection_of_the_same_user_needs_no_key(monkeypatch, listen, connect):
    with socket.socket(socket.AF_INET6 if ":" in listen else socket.AF_INET) as listener:
        try:
            listener.bind((listen, 0))
        except OSError:
            pytest.skip("there is no IPv6")
        listener.listen()
        theirs = socket.create_connection((connect, listener.getsockname()[1]))
        with theirs, listener.accept()[0] as ours:
            ends = ours.getpeername()[:2], ours.getsockname()[:2]
            assert is_let_in(*ends)
            with monkeypatch.context() as patch:
                patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
                assert not is_let_in(*ends)
            theirs.close()
            assert not is_let_in(*ends)


def test_where_no_owner_can_be_told_every_sign_of_a_proxy_needs_the_key(monkeypatch):
    monkeypatch.setattr(auth, "is_own_user", lambda *_: None)
    local, server = ("127.0.0.1", 1), ("127.0.0.1", 8000)
    assert is_let_in(local, server)
    assert not is_let_in(local, server, [(b"connection", b"close")])
    assert not is_let_in(local, server, [(b"host", b"localhost:8080")])
    assert not is_let_in(("192.0.2.1", 1), server)
    assert not is_let_in(None, server)


@pytest.mark.skipif(os.geteuid() or sys.platform != "linux", reason="needs root, to change user")
def test_another_user_of_the_machine_needs_the_key(service):
    command = [program("curl"), "-sf", "--noproxy", "*", f"{service.url}/models"]
    with_key = [*command, "-H", f"Authorization: Bearer {shown_key(service)}"]
    assert subprocess.run(command).returncode == 0
    assert subprocess.run(command, user=65534).returncode == 22
    assert subprocess.run(with_key, user=65534).returncode == 0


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
    key = shown_key(service)
    assert other.client.get("/models", headers=NOT_LOCAL[0] | bearer(key)).status_code == 200
    assert key not in other.log
    show = [sys.executable, "-m", "tensormachines.app.cli", "key", "--store", service.store]
    assert subprocess.check_output(show, text=True, env=clean_environment()) == f"{key}\n"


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
        assert client.get("/metrics").status_code == 200
        for route in ("GET /models", "POST /train", "POST /explain"):
            assert "only prediction" in detail(client.request(*route.split()), 403)
    assert keyed.stop() == 0
    assert "POST /predict" in keyed.log
    assert not re.search("main-key|lesser", keyed.log)
