"""Several serving processes on one store."""

from tests.jobs.helpers import (
    album,
    frozen_workers,
    is_gone,
    recognise,
    show,
    submit,
    submit_endless,
    until,
    until_training,
    workers,
)


def test_processes_see_each_others_versions_and_deletions(start_service):
    one, other = start_service(), start_service()
    one.train("faces", album("ann", "bob"))
    assert recognise(other, "faces", "bob") == "bob"
    one.client.delete("/models/faces")
    assert one.train("faces", album("ann", "eve"))["version"] == 1
    assert recognise(other, "faces", "eve") == "eve"

    ids = [submit((one, other)[turn % 2], "turns", album("ann", "bob")) for turn in range(6)]
    jobs = [other.wait(job_id) for job_id in ids]
    assert [(job["version"], job["tries"]) for job in jobs] == [(n, 1) for n in range(1, 7)]


def test_a_process_takes_over_only_from_the_dead(start_service):
    first = start_service()
    with frozen_workers(first):
        job_id = submit(first, "faces", album("ann", "bob"))
        first.wait(job_id, until=["running"])
        [scratch] = first.store.glob("scratch/*")
        (scratch / "upload").write_bytes(b"on its way in")

        second = start_service()
        second.train("other", album("ann", "bob"))
        assert (show(second, job_id)["status"], show(second, job_id)["tries"]) == ("running", 1)
        assert (scratch / "upload").exists()
        first.kill()
    job = second.wait(job_id)
    assert (job["version"], job["tries"]) == (1, 2)
    until(lambda: not scratch.exists())


def test_a_job_can_be_cancelled_through_another_process(start_service):
    first = start_service()
    job_id = submit_endless(first, "endless")
    until_training(first, job_id)
    [worker] = workers(first)
    assert start_service().client.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    until(lambda: is_gone(worker))
