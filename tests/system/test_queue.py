"""Order, cancelling, limits and retention."""

import socket
import time
from pathlib import Path

import scans
from service import ENDLESS, Reply, until

SCAN = scans.make().stream()
UNDERSAMPLED = scans.make(acceleration=2).stream()


def test_jobs_start_by_priority_and_then_in_order(start_daemon):
    daemon = start_daemon("--workers", 1)
    blocker = daemon.submit(UNDERSAMPLED, priority="urgent", **ENDLESS)
    priorities = ["batch", "normal", "urgent", "normal"]
    ids = [daemon.submit(SCAN, priority=priority) for priority in priorities]
    assert [daemon.job(each)["queue_position"] for each in ids] == [4, 2, 1, 3]
    daemon.cancel(blocker)
    jobs = [daemon.wait(ids[index]) for index in (2, 1, 3, 0)]
    assert all(a["finished"] <= b["started"] for a, b in zip(jobs, jobs[1:]))


def test_an_urgent_job_passes_one_that_holds_every_worker(start_daemon):
    daemon = start_daemon("--workers", 1)
    long_job = daemon.submit(UNDERSAMPLED, **ENDLESS)
    daemon.await_work(long_job)
    daemon.run(UNDERSAMPLED, priority="urgent")
    progress = until(lambda: (p := daemon.job(long_job)["progress"])["seconds_left"] and p)
    assert 0 < progress["fraction"] < 1
    assert daemon.job(long_job)["attempts"] == 1


def test_cancel_frees_the_worker_and_lasts(start_daemon):
    daemon = start_daemon("--workers", 1)
    running, queued = (daemon.submit(UNDERSAMPLED, **ENDLESS) for _ in range(2))
    daemon.await_work(running)
    for job_id in (queued, running, running):
        assert daemon.cancel(job_id)["state"] == "cancelled"
    daemon.run(SCAN)
    daemon.kill()
    daemon.start()
    assert [daemon.job(each)["state"] for each in (running, queued)] == ["cancelled"] * 2


def test_delete_removes_a_job_in_any_state(start_daemon):
    daemon = start_daemon("--workers", 1)
    ids = [daemon.run(SCAN)["id"], *(daemon.submit(UNDERSAMPLED, **ENDLESS) for _ in range(2))]
    daemon.await_work(ids[1])
    for job_id in reversed(ids):
        statuses = [daemon.request("DELETE", f"/v1/jobs/{job_id}").status for _ in range(2)]
        assert statuses == [204, 404]
    until(lambda: not daemon.stored())
    assert daemon.restart().get("/v1/jobs") == {"jobs": [], "next": None}


def test_a_full_queue_pushes_back_but_answers_a_retry(start_daemon):
    daemon = start_daemon("--max-queue", 1)
    early, key = daemon.begin_upload(SCAN, -1), {"Idempotency-Key": "k"}
    job_id = daemon.post(UNDERSAMPLED, key, **ENDLESS).json()["id"]
    early.send(SCAN[-1:])
    for reply in (Reply(early.getresponse()), daemon.post(SCAN)):
        assert reply.status == 429 and int(reply.headers["Retry-After"]) > 0
    assert daemon.request("GET", "/healthz").status == 503
    assert daemon.post(UNDERSAMPLED, key, **ENDLESS).json()["id"] == job_id
    daemon.cancel(job_id)
    assert daemon.get("/healthz") == {"status": "ok"}
    daemon.run(SCAN)


def test_uploads_past_the_limit_are_refused(start_daemon):
    daemon = start_daemon("--max-upload", len(SCAN) - 1)
    announced = Reply(daemon.begin_upload(SCAN, 0).getresponse())
    for reply in (announced, daemon.post(iter([SCAN, SCAN]))):
        assert reply.status == 413 and "max-upload" in reply.json()["detail"]
    assert not daemon.stored()


def test_stalled_clients_hold_up_nobody_and_are_dropped(start_daemon):
    daemon = start_daemon("--http-idle-timeout", 1, "--max-queue", 2)
    stalled = [daemon.begin_upload(SCAN, 1000) for _ in range(20)]
    kept = {daemon.run(SCAN)["id"]}
    assert all(connection.sock.recv(1) == b"" for connection in stalled)
    until(lambda: daemon.stored() == kept)


def test_vanished_clients_are_noticed_without_a_timeout(start_daemon):
    daemon = start_daemon("--http-idle-timeout", "1d")
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    for sent in range(0, len(SCAN), 2000):
        daemon.begin_upload(SCAN, sent).close()
    with socket.create_connection(("127.0.0.1", daemon.port)) as client:
        client.sendall(b"GET /v1/jo")
    daemon.get("/healthz")
    until(lambda: sum(path.is_socket() for path in descriptors.iterdir()) == 1)
    until(lambda: not daemon.stored())


def test_wait_may_outlast_the_idle_timeout(start_daemon):
    daemon = start_daemon("--http-idle-timeout", 1, "--workers", 1)
    job_id, began = daemon.submit(UNDERSAMPLED, **ENDLESS), time.monotonic()
    assert daemon.get(f"/v1/jobs/{job_id}?wait=1.3")["state"] == "running"
    assert time.monotonic() - began >= 1.3


def test_retention_deletes_only_jobs_that_have_ended(start_daemon):
    daemon = start_daemon("--retention", "1s", "--workers", 1)
    running = daemon.submit(UNDERSAMPLED, priority="batch", **ENDLESS)
    done = daemon.submit(SCAN)
    until(lambda: daemon.stored() == {running})
    assert daemon.request("GET", f"/v1/jobs/{done}").status == 404
