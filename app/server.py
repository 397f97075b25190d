"""Running the app under uvicorn."""

import signal
import sys

import uvicorn

from tensormachines.app.http.protocol import HttpProtocol
from tensormachines.app.main import create_app
from tensormachines.app.settings import Settings

_GRACE_SECONDS = 5


def serve(settings: Settings | None = None) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    settings = settings or Settings()
    # uvicorn raises the signal again once it has stopped; a clean stop should end with status 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        http=HttpProtocol,
        ws="none",
        access_log=settings.access_log,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
