"""No acknowledged job is lost to a kill, a crash or a full disk."""

import contextlib
import resource
import signal
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest

import scans
from service import BUILD, ENDLESS, until

SCAN = scans.make().stream()
UNDERSAMPLED = scans.make(acceleration=2).stream()
STACK = scans.make(acceleration=2, slices=10).stream()


def pixels(daemon, job_id):
    images = scans.read_images(daemon.get(f"/v1/jobs/{job_id}/result.mrd"))
    return np.stack([image.data for image in images])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_interrupted_jobs_finish_with_the_same_images(start_daemon, number):
    daemon = start_daemon("--workers", 1)
    key = {"Idempotency-Key": "k"}
    ids = [daemon.submit(STACK), daemon.post(STACK, key).json()["id"]]
    with contextlib.closing(daemon.begin_upload(STACK, 5000)):
        until(lambda: len(daemon.stored()) == 3 and daemon.job(ids[0])["progress"]["planes_done"])
        assert daemon.kill(number) == (0 if number == signal.SIGTERM else -number)
    daemon.start()
    assert daemon.post(STACK, key).json()["id"] == ids[1]
    assert [daemon.wait(each)["state"] for each in ids] == ["done", "done"]
    assert daemon.stored() == set(ids)
    np.testing.assert_array_equal(pixels(daemon, ids[0]), pixels(daemon, ids[1]))


def test_clean_stops_never_count_against_a_job(start_daemon):
    daemon = start_daemon("--workers", 1)
    job_id = daemon.submit(UNDERSAMPLED, **ENDLESS)
    for _ in range(7):
        daemon.await_work(job_id)
        daemon.restart()
    assert daemon.await_work(job_id)["attempts"] == 8


@pytest.mark.parametrize("number, tries", [(signal.SIGABRT, 3), (signal.SIGKILL, 6)])
def test_only_the_job_that_keeps_bringing_the_daemon_down_fails(start_daemon, number, tries):
    daemon = start_daemon("--workers", 2, prefix=["prlimit", "--core=0"])
    culprit, bystander = (daemon.submit(UNDERSAMPLED, **ENDLESS) for _ in range(2))
    behind = daemon.submit(SCAN)
    daemon.await_work(bystander)
    # The first death is of two jobs together, and counts against neither.
    for _ in range(1 + tries):
        daemon.await_work(culprit)
        assert daemon.kill(number) == -number
        daemon.start()
    assert daemon.job(culprit)["error"]["code"] == "crashed"
    assert daemon.await_work(bystander)["attempts"] == 2
    daemon.cancel(bystander)
    assert daemon.wait(behind)["state"] == "done"


def test_a_disk_that_is_nearly_full_refuses_uploads(start_daemon):
    daemon = start_daemon("--min-free-disk", "1000T")
    reply = daemon.post(SCAN)
    assert reply.status == 507 and int(reply.headers["Retry-After"]) > 0
    assert daemon.request("GET", "/healthz").json()["code"] == "disk_full"


def on_small_disk(start_daemon, size):
    """A daemon that sees a private tmpfs as its state directory, and our way to that."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    script = f'mkdir "$4" && mount -t tmpfs -o size={size} none "$4" && exec "$0" "$@"'
    daemon = start_daemon("--workers", 1, prefix=["unshare", "-rm", "sh", "-c", script])
    return daemon, Path(f"/proc/{daemon.process.pid}/root{daemon.state_dir}")


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(65536))


def test_jobs_outlast_a_full_disk(start_daemon):
    daemon, disk = on_small_disk(start_daemon, "16m")
    done, spare = (daemon.run(UNDERSAMPLED)["id"] for _ in range(2))
    blocker = daemon.submit(UNDERSAMPLED, **ENDLESS)
    waiting = daemon.submit(scans.make(size=(256, 256), coils=4).stream(), kspace="true")
    daemon.await_work(blocker)
    expected = pixels(daemon, done)

    fill(disk / "filler")
    assert daemon.post(SCAN).status == 507
    daemon.cancel(blocker)
    until(lambda: daemon.job(waiting)["progress"]["stage"] == "waiting for disk space")
    fill(disk / "filler")
    np.testing.assert_array_equal(pixels(daemon, done), expected)
    assert daemon.request("DELETE", f"/v1/jobs/{spare}").status == 204

    (disk / "filler").unlink()
    assert daemon.wait(waiting)["state"] == "done"
    daemon.run(SCAN)


def test_an_upload_that_cannot_be_written_is_refused(start_daemon):
    daemon = start_daemon()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (len(STACK) // 2,) * 2)
    assert daemon.post(STACK).status == 507
    assert not daemon.stored()


def refusal_to_start(state_dir):
    command = [BUILD / "hssrecond", "--listen", "127.0.0.1:0", "--state-dir", state_dir]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    return result.stderr


def test_the_state_directory_is_private_locked_and_versioned(start_daemon):
    daemon = start_daemon()
    daemon.run(SCAN)
    assert "another hssrecond" in refusal_to_start(daemon.state_dir)
    daemon.stop()
    paths = [daemon.state_dir, *daemon.state_dir.rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & 0o077]
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in refusal_to_start(daemon.state_dir)
