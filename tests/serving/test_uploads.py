import asyncio
import stat
import tracemalloc
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from starlette.requests import ClientDisconnect, Request

from tensormachines.app.errors import NoSpaceError
from tensormachines.app.http.body import receive
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store
from tensormachines.core.errors import DataError, TooLargeError

FORM = "multipart/form-data; boundary=Edge"
END = b"--Edge--\r\n"


def part(field, content, name=None):
    file = f'; filename="{name}"' if name else ""
    head = f'--Edge\r\nContent-Disposition: form-data; name="{field}"{file}\r\n\r\n'
    return head.encode() + content + b"\r\n"


def content(upload):
    return upload.content if isinstance(upload.content, bytes) else upload.content.read_bytes()


@pytest.fixture
def send(tmp_path):
    """Passes chunks to `receive` as a server would. A chunk of None is a lost connection."""
    store, folder = Store(tmp_path / "store"), tmp_path / "upload"
    folder.mkdir()

    def run(chunks, content_type=FORM, length=None, durable=False, **settings):
        pending = iter(chunks)

        async def next_message():
            if (chunk := next(pending, b"")) is None:
                return {"type": "http.disconnect"}
            return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

        headers = [(b"content-type", content_type.encode())]
        headers += [(b"content-length", b"%d" % length)] if length else []
        app = SimpleNamespace(state=SimpleNamespace(settings=Settings(**settings), store=store))
        scope = {"type": "http", "app": app, "headers": headers, "query_string": b"model=a"}
        return asyncio.run(receive(Request(scope, next_message), lambda: folder, durable=durable))

    run.folder = folder
    return run


@pytest.mark.parametrize("seed", range(6))
def test_a_form_arrives_whole_however_it_is_cut_into_chunks(send, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([0, 1, 100, 70_000, 3_000_000], 6)
    files = [(f"../Zoë/{n}.png", rng.bytes(size) + b"\r\n--Edg") for n, size in enumerate(sizes)]
    text = b"".join(part("files", data, name) for name, data in files)
    text += part("name", "Zoë".encode()) + part("c", b"") + END
    cuts = [0, *sorted({*rng.integers(1, len(text), 200)}), len(text)]
    body = send([text[a:b] for a, b in pairwise(cuts)], durable=seed % 2)
    assert [(upload.name, content(upload)) for upload in body.uploads] == files
    assert body.fields == {"model": "a", "name": "Zoë"}
    for path in send.folder.iterdir():
        assert path.name.isdecimal()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_100_000_loose_files_with_a_label_each_pass(send):
    def hundred(first):
        numbers = range(first, first + 100)
        return b"".join(
            part("files", b"%d" % n, f"{n}.png") + part("labels", b"x") for n in numbers
        )

    body = send([*map(hundred, range(0, 100_000, 100)), END])
    assert len(body.uploads) == len(body.fields["labels"]) == 100_000
    assert content(body.uploads[-1]) == b"99999"


def test_a_large_body_streams_to_disk(send):
    tracemalloc.start()
    try:
        body = send((bytes(2**18) for _ in range(400)), "application/zip")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert body.uploads[0].content.stat().st_size == 400 * 2**18
    assert peak < 24 * 2**20


def test_limits_refuse_before_the_rest_is_read(send):
    with pytest.raises(TooLargeError, match="max_body_bytes"):
        send([None], length=1001, max_body_bytes=1000)
    with pytest.raises(TooLargeError, match="max_body_bytes"):
        send([bytes(600), bytes(600), None], "image/png", max_body_bytes=1000)
    with pytest.raises(NoSpaceError, match="min_free_space"):
        send([None], length=1, durable=True, min_free_space=2**60)
    with pytest.raises(TooLargeError, match="max_files"):
        send([part("files", b"x", "a.png") * 3 + END], max_files=2)


def test_a_body_that_stops_early_is_never_taken_for_a_whole_one(send):
    first = part("files", b"x", "a.png")
    with pytest.raises(DataError, match="cut short"):
        send([first * 2])
    with pytest.raises(ClientDisconnect):
        send([first, None])
    with pytest.raises(DataError, match="damaged"):
        send([b"--Edge\r\nno header at all\r\n\r\n"])
    with pytest.raises(DataError, match="boundary"):
        send([first + END], "multipart/form-data")
