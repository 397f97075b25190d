"""The load under which the server is killed."""

import itertools
import time
from collections import Counter, deque
from contextlib import suppress

import httpx

from benchmarks.subjects import FOUNDERS
from tests.jobs.helpers import change, listed, post

EDITS = {
    "erase": ("DELETE", None),
    "relabel": ("PATCH", {"label": "other"}),
    "set aside": ("PATCH", {"in_use": False}),
}


class Client:
    """Sends requests until the server is gone, and remembers which of them were accepted.

    models: their subjects, by name. One of photos has a twin, which is only ever trained afresh.
    """

    def __init__(self, service, models):
        self.service, self.models = service, models
        self.jobs, self.additions, self.edits, self.answers = [], [], {}, Counter()
        self._people = zip((f"p{number}" for number in itertools.count()), itertools.cycle(models))
        self._kinds, self._edited = itertools.cycle(EDITS), deque(models)

    def send(self, phase):
        steps = {
            "training": self._train,
            "editing": self._edit,
            "erasing": self._erase,
            "renaming": self._rename,
        }
        with suppress(httpx.HTTPError, RuntimeError):  # RuntimeError: the client was closed
            while True:
                steps.get(phase, self._add)()
                while self.service.client.get("/jobs?status=queued").json()["total"] > 1:
                    time.sleep(0.01)

    def predict(self):
        with suppress(httpx.HTTPError, RuntimeError):
            for name, subject in itertools.cycle(self.models.items()):
                photo = subject.album(FOUNDERS[0])[:1]
                self.answers[post(self.service, f"/predict?model={name}", photo).status_code] += 1
                time.sleep(0.05)

    def _upload(self, path, subject, people, **fields):
        response = post(self.service, path, subject.album(*people), **subject.fields, **fields)
        assert response.status_code == 202, response.text
        self.jobs.append(response.json()["id"])

    def _add(self):
        person, name = next(self._people)
        self._upload(f"/models/{name}/samples", self.models[name], [person])
        self.additions.append((name, person))

    def _train(self):
        person, name = next(self._people)
        subject = self.models[name]
        self._upload("/train", subject, [*FOUNDERS, person], name=f"{name}-twin", **subject.options)

    def _edit(self, kind=None):
        """Each sample is edited once. Of a request that got no answer, either outcome is right."""
        self._edited.rotate()
        untouched = (
            (name, sample)
            for name in self._edited
            for sample in listed(self.service, name)
            if not sample["source"].startswith(FOUNDERS)
            if (name, sample["source"]) not in self.edits
        )
        if (found := next(untouched, None)) is None:
            return self._add()
        (name, sample), kind = found, kind or next(self._kinds)
        kind = "set aside" if kind == "relabel" and self.models[name].one_class else kind
        self.edits[name, sample["source"]] = kind, False
        method, body = EDITS[kind]
        path = f"/models/{name}/samples/{sample['id']}"
        response = self.service.client.request(method, path, json=body)
        assert response.status_code == 202, response.text
        self.edits[name, sample["source"]] = kind, True
        self.jobs.append(response.json()["id"])
        return None

    def _erase(self):
        self._edit("erase")

    def _rename(self):
        old, new = ("x", "y") if self.service.client.get("/models/x").is_success else ("y", "x")
        change(self.service, "PATCH", old, name=new)
