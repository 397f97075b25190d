"""Talking to a running service."""

import os
import re
import ssl
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.forms import form_parts
from tensormachines.app.cli.terminal import Progress, progress_bar, some
from tensormachines.app.cli.uploads import Files

Fields = Mapping[str, Any] | None

# Each pause is a share of the time so far, so that a job's end is seen at most that much later.
_POLL_SHARE, _SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.04, 0.008, 0.2
_PAGE = 1000
_BUSY_OR_FULL = (503, 507)


def add_client_arguments(parser: ArgumentParser, *, csv: bool = False) -> None:
    port = os.environ.get("TENSORMACHINES_PORT", "")
    port = port if port.isdecimal() else "8000"  # Kubernetes may have set it to tcp://…
    group = parser.add_argument_group("the service and its answer")
    group.add_argument(
        "--url",
        default=os.environ.get("TENSORMACHINES_URL") or f"http://127.0.0.1:{port}",
        help="The service. By default TENSORMACHINES_URL, or else this machine.",
    )
    group.add_argument(
        "--key",
        default=os.environ.get("TENSORMACHINES_API_KEY"),
        help="The API key. TENSORMACHINES_API_KEY keeps it out of the shell's history.",
    )
    form = group.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="Print the answer as JSON.")
    if csv:
        form.add_argument("--csv", action="store_true", help="Print the answer as CSV.")


def model_path(*steps: object) -> str:
    # Dots too, or a label such as ".." would lead to the model itself.
    quoted = (quote(str(step), safe="", errors="replace") for step in steps)
    return "/models/" + "/".join(quoted).replace(".", "%2E")


def label_among(text: str, classes: Sequence[object]) -> int | str:
    """A label as it was typed: a number, if it reads as one and the model's classes are."""
    is_number = re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text)
    return int(text) if is_number and {*map(type, classes)} == {int} else text


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Failure(Exit.USAGE, f"--url is not an address: {error}.") from None
        if key and not key.strip().isprintable():  # httpx would quote it in its error
            raise Failure(Exit.USAGE, "The key has a line break or control character within it.")
        self.url = address.copy_with(userinfo=b"")  # for messages, so without a proxy's password
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=httpx.Timeout(None, connect=10),
            # Loading the certificates takes longer than most requests: plain HTTP trusts none.
            verify=self.url.scheme != "http" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy named in the environment must not be handed what is meant for this machine.
            trust_env=self.url.host not in ("127.0.0.1", "localhost", "::1"),
        )

    @classmethod
    def of(cls, arguments: Namespace) -> Self:
        return cls(arguments.url, arguments.key)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A successful answer, whose body is still to be read."""
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError | httpx.WriteError):
                message = f"{self.url} broke off its answer ({error}): try again, or see its log."
            else:
                message = (
                    f"No answer from {self.url} ({error}): start `tensormachines serve`, or give "
                    "its address as --url."
                )
            raise Failure(Exit.UNAVAILABLE, message) from None
        except UnicodeEncodeError:
            raise Failure(Exit.USAGE, "An argument is not UTF-8 text.") from None

    def _json(self, response: httpx.Response) -> dict[str, Any]:
        response.read()
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise Failure(
                Exit.UNAVAILABLE,
                f"{self.url} does not answer as a tensormachines service does (status "
                f"{response.status_code}): check --url, and any proxy in between.",
            ) from None

    def _refusal(self, response: httpx.Response) -> Failure:
        problem = self._json(response)
        detail = problem.get("detail", response.reason_phrase)
        if response.status_code in (401, 403):
            return Failure(Exit.KEY, f"{detail} Give it as --key or TENSORMACHINES_API_KEY.")
        if response.status_code == 412:
            return Failure(Exit.REFUSED, detail, "name")
        code = Exit.UNAVAILABLE if response.is_server_error else Exit.REFUSED
        return Failure(code, detail, problem.get("field"), problem.get("choices") or ())

    def call(self, method: str, path: str, fields: Fields = None, **options: Any) -> Any:
        """Fields go as JSON. options: httpx's."""
        with self.stream(method, path, json=fields, **options) as response:
            return self._json(response)

    def post_files(self, path: str, fields: Fields, files: Files, stage: str) -> Any:
        with progress_bar(stage) as progress:
            return self.call("POST", path, **_form(fields, files, progress, stage))

    def run_job(
        self, method: str, path: str, fields: Fields = None, files: Files = (), **options: Any
    ) -> Any:
        """Start a job and follow it until it has succeeded. Ctrl-C cancels it."""
        with progress_bar("uploading" if files else "queued") as progress:
            body = _form(fields, files, progress, "uploading") if files else {"fields": fields}
            job = self.call(method, path, **body, **options)
            started = time.monotonic()
            try:
                while job["status"] in ("queued", "running"):
                    progress(job["progress"], job["stage"])
                    pause = _POLL_SHARE * (time.monotonic() - started)
                    time.sleep(min(max(pause, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS))
                    job = self.call("GET", f"/jobs/{job['id']}")
            except KeyboardInterrupt:
                self.call("DELETE", f"/jobs/{job['id']}")
                raise
        if job["status"] != "succeeded":
            code = Exit.UNAVAILABLE if job.get("error_status") in _BUSY_OR_FULL else Exit.REFUSED
            message = job["error"] or "The job was cancelled."
            raise Failure(code, message, job.get("field"), job.get("choices") or ())
        return job

    def pages(self, path: str, member: str, **query: object) -> dict[str, Any]:
        """The first page, with the items of them all."""
        first: dict[str, Any] = self.call("GET", path, params=query | {"limit": _PAGE})
        items = page = first[member]
        while page and len(items) < first["total"]:
            place = {"limit": _PAGE, "offset": len(items)}
            items += (page := self.call("GET", path, params=query | place)[member])
        return {key: value for key, value in first.items() if key not in ("limit", "offset")}

    def kept_threshold(self, name: str, version: int) -> float | None:
        """The threshold that a version has in place of its report's, if any."""
        try:
            model = self.call("GET", model_path(f"{name}:{version}"))
        except Failure:  # A later job may have erased the version already.
            return None
        return model["threshold"] if model["threshold_is_kept"] else None

    def only_model(self) -> str:
        """For a command that names none."""
        try:
            names: list[str] = [one["name"] for one in self.pages("/models", "models")["models"]]
        except Failure as failure:
            hint = " A key for prediction needs --model." * (failure.code == Exit.KEY)
            raise Failure(failure.code, f"{failure}{hint}") from None
        if not names:
            raise Failure(
                Exit.REFUSED, "There are no models yet: run `tensormachines train` first."
            )
        if len(names) > 1:
            listed = f"There are {len(names)} models ({some(names)})"
            raise Failure(Exit.USAGE, f"{listed}: give one as --model.")
        return names[0]


def _form(fields: Fields, files: Files, progress: Progress, stage: str) -> dict[str, Any]:
    return {"data": fields, "files": form_parts(files, lambda share: progress(share, stage))}
