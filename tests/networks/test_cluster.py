import json

from skimage import data

from benchmarks.people import saved
from tests.jobs.helpers import until
from tests.jobs.test_dask import start_dask  # noqa: F401
from tests.shared_data import shared_networks


def test_an_offline_worker_gets_the_servers_networks(
    start_dask,  # noqa: F811
    start_service,
    tmp_path,
    monkeypatch,
):
    folder = shared_networks()
    monkeypatch.delenv("TENSORMACHINES_NETWORKS", raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "worker-cache"))
    contact = tmp_path / "scheduler.json"
    start_dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", contact)
    until(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    start_dask("worker", "worker", address, "--nthreads", "1", "--no-nanny")
    env = {"HF_HOME": str(tmp_path / "server-cache")}
    service = start_service(dask_scheduler=address, networks=folder, env=env)
    report = service.train("eileen", [("photo.jpg", saved(data.astronaut()))])["report"]
    assert report["params"]["features"] == "face"
