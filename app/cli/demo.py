"""tensormachines demo"""

import sys
import time
from argparse import Namespace
from threading import Thread

import psutil

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client
from tensormachines.app.cli.exits import Failure
from tensormachines.app.cli.serve import add_arguments, serve_or_fail
from tensormachines.app.cli.settings import settings_from
from tensormachines.app.cli.terminal import say
from tensormachines.app.cli.uploads import Files
from tensormachines.app.digits import digits_zip, unseen_digit
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store

__all__ = ["add_arguments", "run"]


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    Thread(target=_show_off, args=[settings], daemon=True).start()
    serve_or_fail(settings)


def _show_off(settings: Settings) -> None:
    url = _own_url()
    key = settings.api_key.get_secret_value() if settings.api_key else None
    client = Client(url, key or Store.open(settings.store).api_key())
    try:
        _classify_digits(client)
    except Failure as failure:
        print(f"The demo failed: {failure}", file=sys.stderr)
    # Before the photos, which may wait for a download or for a hub that does not answer.
    say("", f"The console is at {url}/ and the API at {url}/docs.")
    try:
        _inspect_bricks(client)
    except Failure as failure:
        say(f"Left out. {failure}")
    say("", f"The service stays up at {url}/ until Ctrl-C.")
    sys.stdout.flush()


def _classify_digits(client: Client) -> None:
    model = "demo-digits"
    say("", "Training over HTTP on scikit-learn's handwritten digits.")
    display.job(client.run_job("POST", "/train", {"name": model}, [("digits.zip", digits_zip())]))
    say("", "Pictures that it has not seen; each one's folder is the true digit:")
    unseen: Files = [unseen_digit(digit) for digit in range(10)]
    display.predictions(client.post_files("/predict", {"model": model}, unseen, "predicting"))


def _inspect_bricks(client: Client) -> None:
    # Imported here, since scikit-image would slow the server's start.
    from tensormachines.app.cli.bricks import good_pieces, unseen_pieces

    model, good = "demo-bricks", good_pieces()
    say("", f"Training on {len(good)} photos of a sound brick wall, with a pretrained network.")
    sys.stdout.flush()
    # Asking for `photo` makes the job fail, and not fall back, where the network cannot be had.
    display.job(client.run_job("POST", "/train", {"name": model, "features": "photo"}, good))
    say("", "A piece of the wall that it has not seen, and the same with a crack drawn on it:")
    answer = client.post_files("/predict", {"model": model}, unseen_pieces(), "predicting")
    display.predictions(answer)


def _own_url() -> str:
    """Wait until this very process listens, since another service may hold the port."""
    while True:
        for connection in psutil.Process().net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN:
                address, port = connection.laddr
                host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
                return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        time.sleep(0.05)
