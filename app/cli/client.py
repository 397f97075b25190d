"""Talking to a running service."""

import os
import time
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import httpx

from tensormachines.app.cli.display import progress_bar
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.uploads import Files, form_parts, size_of

_POLL_SECONDS = 0.1
_PAGE = 1000


def add_client_arguments(parser: ArgumentParser) -> None:
    port = os.environ.get("TENSORMACHINES_PORT", "")
    port = port if port.isdecimal() else "8000"  # Kubernetes may have set it to tcp://…
    parser.add_argument(
        "--url",
        default=os.environ.get("TENSORMACHINES_URL") or f"http://127.0.0.1:{port}",
        help="The service. By default TENSORMACHINES_URL, or else this machine.",
    )
    parser.add_argument(
        "--key",
        default=os.environ.get("TENSORMACHINES_API_KEY"),
        help="The API key. TENSORMACHINES_API_KEY keeps it out of the shell's history.",
    )
    parser.add_argument("--json", action="store_true", help="Print the service's answer as JSON.")


def model_path(*steps: str) -> str:
    # Dots too, or a label such as ".." would lead to the model itself.
    return "/models/" + "/".join(quote(step, safe="").replace(".", "%2E") for step in steps)


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        try:
            self._url = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Failure(Exit.USAGE, f"{url} is not an address: {error}.") from None
        self._http = httpx.Client(
            base_url=self._url,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=httpx.Timeout(None, connect=10),
            # A proxy named in the environment must not be handed what is meant for this machine.
            trust_env=self._url.host not in ("127.0.0.1", "localhost", "::1"),
        )

    def call(
        self,
        method: str,
        path: str,
        fields: Mapping[str, Any] | None = None,
        files: Files = (),
        on_sent: Callable[[int], None] = lambda count: None,
    ) -> Any:
        """Fields go in a form with the files, or else as JSON."""
        body: Any = (
            {"data": fields, "files": form_parts(files, on_sent)} if files else {"json": fields}
        )
        try:
            response = self._http.request(method, path, **body)
            answer = response.json()
        except httpx.HTTPError as error:
            message = f"No answer from {self._url} ({error}): start `tensormachines serve`"
            raise Failure(Exit.UNAVAILABLE, f"{message}, or give its address as --url.") from None
        except ValueError:
            message = f"{self._url} does not answer as a tensormachines service does: check --url."
            raise Failure(Exit.UNAVAILABLE, message) from None
        if response.is_success:
            return answer
        detail = answer.get("detail", response.reason_phrase)
        if response.status_code in (401, 403):
            raise Failure(Exit.KEY, f"{detail} Give it as --key or TENSORMACHINES_API_KEY.")
        raise Failure(Exit.UNAVAILABLE if response.is_server_error else Exit.REFUSED, detail)

    def run_job(
        self, method: str, path: str, fields: Mapping[str, Any] | None = None, files: Files = ()
    ) -> Any:
        """Start a job and follow it until it has succeeded. Ctrl-C cancels it."""
        with progress_bar() as bar:
            task = bar.add_task("uploading", total=size_of(files))
            job = self.call(method, path, fields, files, lambda count: bar.advance(task, count))
            try:
                while job["status"] in ("queued", "running"):
                    bar.update(task, description=job["stage"], total=1, completed=job["progress"])
                    time.sleep(_POLL_SECONDS)
                    job = self.call("GET", f"/jobs/{job['id']}")
            except KeyboardInterrupt:
                self.call("DELETE", f"/jobs/{job['id']}")
                raise
        if job["status"] != "succeeded":
            raise Failure(Exit.REFUSED, job["error"] or "The job was cancelled.")
        return job

    def models(self) -> list[Any]:
        found: list[Any] = []
        while page := self.call("GET", f"/models?limit={_PAGE}&offset={len(found)}")["models"]:
            found += page
        return found
