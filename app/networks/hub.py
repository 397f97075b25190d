"""Downloads from the model hub into its client's usual cache, and gives up on it quickly."""

import io
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensormachines.app.networks.catalogue import Weights

# Told what is being done, and the share of it that is done.
Progress = Callable[[str, float], None]

ANSWER_SECONDS = 5
# How long a failure is believed, so that each job and request does not wait for it again.
SILENCE_SECONDS = 600
REFUSAL_SECONDS = 30

_refusals: dict[Weights, tuple[float, str]] = {}


class HubError(Exception):
    """Its message is a clause that gives the cause."""


def own_cache() -> Path:
    """Our folder beside the hub's cache, so that HF_HOME moves both."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "tensormachines"


def cached_copies(weights: Weights) -> list[Path]:
    from huggingface_hub import constants

    repository = "models--" + weights.repository.replace("/", "--")
    return sorted(Path(constants.HF_HUB_CACHE).glob(f"{repository}/snapshots/*/{weights.file}"))


def download(
    weights: Weights, progress: Progress | None, is_intact: Callable[[Path], bool], insist: bool
) -> Path:
    from huggingface_hub import constants

    if constants.is_offline_mode():
        raise HubError("HF_HUB_OFFLINE forbids downloading it")
    if not insist:
        _recall_failure(weights, constants.ENDPOINT)
    constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # for its transfer library, which reads only this
    try:
        _probe(weights, constants.ENDPOINT)
        path = _transfer(weights, progress)
        if not is_intact(path):
            raise HubError("the file that the model hub sent has the wrong checksum")
    except HubError as error:
        _refusals[weights] = time.monotonic() + REFUSAL_SECONDS, str(error)
        raise
    return path


def _silent(endpoint: str) -> str:
    return f"the model hub at {endpoint} did not answer within {ANSWER_SECONDS} seconds"


def _recall_failure(weights: Weights, endpoint: str) -> None:
    until, cause = _refusals.get(weights, (0.0, ""))
    if time.monotonic() < until:
        raise HubError(cause)
    with suppress(OSError):
        note = own_cache() / "silent-hub"
        if 0 <= time.time() - note.stat().st_mtime < SILENCE_SECONDS:  # noqa: SIM102
            if note.read_text() == endpoint:
                raise HubError(_silent(endpoint))


def _token() -> bool | None:
    """The files are public, so the user's token goes only to a mirror that they chose."""
    return None if os.environ.get("HF_ENDPOINT") else False


def _probe(weights: Weights, endpoint: str) -> None:
    """The client alone would retry for minutes, and no timeout of its covers a name look-up."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    answer: Future[object] = Future()
    url = hf_hub_url(weights.repository, weights.file)

    def ask() -> None:
        try:
            answer.set_result(get_hf_file_metadata(url, _token(), timeout=2 * ANSWER_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    note = own_cache() / "silent-hub"
    try:
        answer.result(ANSWER_SECONDS)
    except TimeoutError:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(endpoint)
        raise HubError(_silent(endpoint)) from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        raise HubError(f"the model hub at {endpoint} answered with status {status}") from error
    except Exception as error:
        raise HubError(f"the model hub at {endpoint} cannot be reached ({error})") from error
    with suppress(OSError):
        note.unlink()


def _transfer(weights: Weights, progress: Progress | None) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    stopped: list[Exception] = []
    done = 0.0

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **named | {"file": io.StringIO(), "disable": False})

        def update(self, n: float = 1) -> None:
            super().update(n)
            try:
                report(self.n)
            except Exception as error:  # such as the job's being cancelled
                stopped.append(error)
                raise

    def report(count: float) -> None:
        nonlocal done
        done = max(done, count)  # There may be one bar for bytes received and one for written.
        if progress:
            stage = f"downloading {weights.title} ({weights.size / 1e6:.1f} MB)"
            progress(stage, min(1.0, done / weights.size))

    report(0)
    try:
        return Path(
            hf_hub_download(
                weights.repository,
                weights.file,
                token=_token(),
                # A copy in the cache is damaged, or we would not be here.
                force_download=bool(cached_copies(weights)),
                tqdm_class=Bar,
            )
        )
    except Exception as error:
        if stopped:
            raise stopped[0] from None
        raise HubError(f"its download failed ({error})") from error
