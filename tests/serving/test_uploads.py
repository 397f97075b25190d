import asyncio
import gzip
import stat
import tracemalloc
import zlib
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from tensormachines.app.errors import NoSpaceError
from tensormachines.app.http.body import receive
from tensormachines.app.http.incoming import Incoming
from tensormachines.app.resources import MemoryBudget
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store
from tensormachines.core.errors import DataError, OptionError, TooLargeError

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
    store, folder = Store.open(tmp_path / "store"), tmp_path / "upload"
    folder.mkdir()

    def run(
        chunks, content_type=FORM, length=None, durable=False, coding=None, memory=2**30, **settings
    ):
        pending = iter(chunks)

        async def next_message():
            if (chunk := next(pending, b"")) is None:
                return {"type": "http.disconnect"}
            return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

        headers = [(b"content-type", content_type.encode())]
        headers += [(b"content-length", b"%d" % length)] if length else []
        state = SimpleNamespace(settings=Settings(**settings), store=store, arriving_bytes=0)
        state.runner = SimpleNamespace(budget=MemoryBudget(memory))
        headers += [(b"content-encoding", coding)] if coding else []
        scope = {"type": "http", "headers": headers, "query_string": b"model=a"}
        scope["app"] = SimpleNamespace(state=state)
        request = Request(scope, Incoming(scope, next_message, state.settings))
        try:
            return asyncio.run(receive(request, lambda: folder, durable=durable))
        finally:
            assert state.runner.budget.used == state.arriving_bytes == 0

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
    with pytest.raises(HTTPException, match=r"413.*max_body_bytes"):
        send([None], length=1001, max_body_bytes=1000)
    with pytest.raises(HTTPException, match=r"413.*max_body_bytes"):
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


@pytest.mark.parametrize("seed", range(6))
def test_a_compressed_body_arrives_whole_however_it_is_cut(send, seed):
    rng = np.random.default_rng(seed)
    halves = [bytes(rng.choice([0, 2**20, 3_000_000])) + rng.bytes(seed * 99) for _ in range(2)]
    halves[0] = b"x" + halves[0][1:]
    whole = b"".join(halves)
    packed = b"".join(map(gzip.compress, halves)) if seed % 2 else zlib.compress(whole)
    cuts = [0, *sorted({*rng.integers(1, len(packed), seed * 9)}), len(packed)]
    chunks = [packed[a:b] for a, b in pairwise(cuts)]
    assert content(send(chunks, "image/png", coding=b"gzip").uploads[0]) == whole


def test_a_compressed_body_that_is_damaged_or_too_large_is_refused(send):
    packed = gzip.compress(bytes(3_000_000))
    for chunk, coding, message, limits in (
        (packed[:-3], b"gzip", "422.*cut short", {}),
        (b"plain text", b"gzip", "422.*not gzip", {}),
        (packed, b"br", "415", {}),
        (packed, b"gzip", "413.*max_body_bytes", {"max_body_bytes": 2**20}),
        (packed, b"gzip", "413.*max_unpacked_bytes", {"max_unpacked_bytes": 2**20}),
    ):
        with pytest.raises(HTTPException, match=message):
            send([chunk], "image/png", coding=coding, **limits)


def test_with_the_memory_budget_full_a_body_goes_to_the_disk(send):
    chunks = [bytes(1000)] * 3
    assert isinstance(send(chunks, "image/png").uploads[0].content, bytes)
    assert send(chunks, "image/png", memory=1500).uploads[0].content.stat().st_size == 3000


def test_a_part_without_a_file_name_is_a_file_unless_it_reads_like_a_path(send):
    text = part("files", b"\x89PNG\r\n") + part("files", b"") + part("files", b"1,2\n3,4") + END
    uploads = send([text[at : at + 1] for at in range(len(text))]).uploads
    assert [upload[:2] for upload in uploads] == [
        ("files[0]", b"\x89PNG\r\n"),
        ("files[1]", b"1,2\n3,4"),
    ]
    with pytest.raises(OptionError, match="files=@PATH"):
        send([part("files", "photos/Zoë.png".encode()) + END])
