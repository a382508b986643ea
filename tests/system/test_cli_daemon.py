"""The commands of `hssrecon` that speak to a daemon."""

import json
import signal

import pytest
import scans
from client_helpers import ENDLESS, ENDLESS_FLAGS, Program, scripted_server
from service import until

SCAN = scans.make(slices=2, acceleration=2)
DONE = {"id": "1", "state": "done"}
BUSY = {"code": "unavailable", "detail": "the queue is full"}


@pytest.fixture
def cli(tmp_path, daemon):
    (tmp_path / "scan.mrd").write_bytes(SCAN.stream())
    return Program(tmp_path, tmp_path / "cache", HSSRECON_URL=daemon.url)


def test_submit_waits_and_saves(cli, daemon, tmp_path):
    done = cli("submit", "scan.mrd", "-o", "out.mrd", "-o", "out.png", "-o", "out.json")
    job = f"/v1/jobs/{done.stdout.strip()}"
    assert (tmp_path / "out.mrd").read_bytes() == daemon.get(f"{job}/result.mrd")
    assert (tmp_path / "out.png").read_bytes() == daemon.get(f"{job}/images/0.png")
    assert json.loads((tmp_path / "out.json").read_text()) == daemon.get(f"{job}/images/0")
    assert "100% done" in done.stderr


def test_a_jobs_life(cli, daemon, tmp_path):
    label = "Knie & Hüfte = 100% #1+"
    job_id = cli("submit", "-", "--label", label, "--complex", stdin=SCAN.hdf5()).stdout.strip()
    assert cli("fetch", job_id, "-q", "--view=complex", "-o", "out.mrd").stderr == ""
    assert scans.read_images((tmp_path / "out.mrd").read_bytes())[0].data.dtype == "c8"
    assert cli.json("status", job_id) == daemon.job(job_id)
    assert f"label      {label}\n" in cli("status", job_id).stdout
    assert cli("list").stdout.splitlines()[1].split()[:3] == [job_id, "done", "100%"]
    assert len(json.loads(cli("metrics", job_id).stdout)["planes"]) == 2
    assert json.loads(cli("metrics").stdout)["workers"]["total"] == 2
    cli("cancel", job_id, status=1)
    cli("delete", job_id)
    assert cli.json("status", job_id, status=6)["error"]["code"] == "not_found"


def test_the_same_key_gives_the_same_job(cli):
    first, again = (cli("submit", "scan.mrd", "--key=k-1", "--wait").stdout for _ in range(2))
    assert first == again != cli("submit", "scan.mrd", "--wait").stdout


def test_failures_have_their_own_status(cli, tmp_path):
    assert cli.json("submit", "-", stdin=b"?" * 999, status=3)["error"]["code"] == "unknown_format"
    job = cli.json("submit", "-", "-o", "out.png", stdin=SCAN.stream()[:-1000], status=3)
    assert job["state"] == "failed" and job["error"]["code"] == "malformed"
    assert job["error"]["message"] in cli("status", job["id"], status=3).stderr
    assert not (tmp_path / "out.png").exists()
    cli("delete", f"{job['id']}/../{job['id']}", status=6)
    cli("list", "--state=asleep", status=2)


def test_ctrl_c_leaves_the_job_and_cancel_ends_it(cli, daemon):
    submitting = cli.start("submit", "scan.mrd", "--wait", *ENDLESS_FLAGS)
    job_id = submitting.stdout.readline().decode().strip()
    submitting.send_signal(signal.SIGINT)
    assert f"hssrecon status {job_id}" in cli.finish(submitting, -signal.SIGINT).stderr
    assert [job["id"] for job in cli.json("list", "--state=queued,running")["jobs"]] == [job_id]
    waiting = cli.start("status", job_id, "--wait")
    assert cli.json("cancel", job_id)["state"] == "cancelled"
    cli.finish(waiting, 4)


def test_waiting_survives_a_restart(cli, start_daemon, tmp_path):
    own = start_daemon("--workers=1")
    blocker = own.submit(SCAN.stream(), priority="urgent", **ENDLESS)
    until(lambda: own.job(blocker)["state"] == "running")
    process = cli.start("submit", "scan.mrd", "--url", own.url, "-o", "out.mrd")
    process.stdout.readline()
    own.kill()
    assert any(b"trying again" in line for line in process.stderr)
    own.start().request("POST", f"/v1/jobs/{blocker}/cancel")
    cli.finish(process)
    assert len(scans.read_images((tmp_path / "out.mrd").read_bytes())) == 2
    own.stop()
    assert "cannot reach" in cli("list", "--url", own.url, status=5).stderr


def test_retries_keep_their_key_and_honour_retry_after(cli):
    with scripted_server(None, (429, BUSY, {"Retry-After": 1}), (202, DONE)) as server:
        assert cli("submit", "scan.mrd", "--url", server.url).stdout == "1\n"
    assert len({request.headers["Idempotency-Key"] for request in server.requests}) == 1
    assert all(request.body == SCAN.stream() for request in server.requests)
    assert server.requests[2].time - server.requests[1].time >= 1
    with scripted_server((507, BUSY, {"Retry-After": 600})) as server:
        assert BUSY["detail"] in cli("submit", "scan.mrd", "--url", server.url, status=5).stderr


def test_a_download_that_breaks_off_is_never_kept(cli, tmp_path):
    broken = (200, b"half of a long file", {"Content-Length": 1000})
    with scripted_server((200, DONE), broken, (200, DONE), broken, (200, b"whole")) as server:
        cli("fetch", 1, "-o", "out.h5", "--url", server.url, "--retry=0", status=5)
        assert not (tmp_path / "out.h5").exists()
        cli("fetch", 1, "-o", "out.h5", "--url", server.url)
    assert (tmp_path / "out.h5").read_bytes() == b"whole"


def test_list_follows_pages(cli):
    pages = ({"jobs": [DONE] * 1000, "next": "7"}, {"jobs": [DONE] * 5, "next": "2"})
    with scripted_server(*((200, page) for page in pages)) as server:
        assert len(cli.json("list", "--limit=1005", "--url", server.url)["jobs"]) == 1005
    assert server.requests[1].path == "/v1/jobs?limit=5&after=7"


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_the_servers_text_stays_text(cli, flags):
    text = "a\x1b[2J\r\n\x9b\u202eb"
    running = {"id": "1", "state": "running", "progress": {"stage": text}}
    job = {"id": "1", "state": "failed", "options": {"label": text}, "warnings": [text]}
    job["error"] = {"code": "malformed", "message": text}
    replies = ((200, running), (200, job), (200, {"jobs": [job]}), (500, {"detail": text}))
    with scripted_server(*replies) as server:
        runs = [
            cli(*command, *flags, "--url", server.url, status=status)
            for command, status in ((("status", 1, "--wait"), 3), (("list",), 0), (("list",), 1))
        ]
    shown = "".join(run.stdout + run.stderr for run in runs)
    assert "a\\x1b[2J\\x0d\\x0a" in shown and shown.replace("\n", "").isprintable()


def test_a_proxy_is_not_used_for_loopback(cli):
    with scripted_server() as proxy:
        cli("list", env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
    assert not proxy.requests


def test_another_kind_of_server_is_named(cli):
    with scripted_server((200, b"<html>"), (302, b"", {"Location": "/elsewhere"})) as server:
        assert "does not answer as" in cli("list", "--url", server.url, status=1).stderr
        assert "status 302" in cli("list", "--url", server.url, status=1).stderr


def test_submit_waits_for_room_in_the_queue(cli, start_daemon):
    own = start_daemon("--workers=1", "--max-queue=1")
    blocker = own.submit(SCAN.stream(), **ENDLESS)
    done = cli("submit", "scan.mrd", "--url", own.url, "--retry=0", status=5)
    assert "queue" in done.stderr
    process = cli.start("submit", "scan.mrd", "--url", own.url, "--wait")
    assert b"trying again" in process.stderr.readline()
    own.request("DELETE", f"/v1/jobs/{blocker}")
    job_id = cli.finish(process).stdout.strip()
    assert [job["id"] for job in own.get("/v1/jobs")["jobs"]] == [job_id]
