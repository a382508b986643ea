"""Long trials of the service. Each prints its figures: run them with -m soak -s."""

import contextlib
import http.client
import random
import re
import sqlite3
import statistics
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import scans
from service import ENDLESS
from test_recovery import pixels

pytestmark = pytest.mark.soak


def seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def test_200_random_kills_lose_nothing(start_daemon):
    daemon = start_daemon("--workers", 2, "--max-queue", 8)
    made = [scans.make((96, 80), 8, acceleration=3, slices=n) for n in (1, 3, 12)]
    bodies = [body for scan in made for body in (scan.stream(), scan.hdf5())]
    expected = [pixels(daemon, daemon.run(body)["id"]) for body in bodies]
    acknowledged, enough = {}, threading.Event()

    def submit(seed):
        chance = random.Random(seed)
        while not enough.wait(0.02):
            kind, priority = chance.randrange(len(bodies)), chance.choice(["urgent", "normal"])
            with contextlib.suppress(OSError, http.client.HTTPException):
                if (reply := daemon.post(bodies[kind], priority=priority)).status == 202:
                    acknowledged[reply.json()["id"]] = kind

    clients = [threading.Thread(target=submit, args=(seed,)) for seed in range(2)]
    chance = random.Random(0)
    try:
        for client in clients:
            client.start()
        for _ in range(200):
            time.sleep(chance.uniform(0, 0.5))
            daemon.kill()
            daemon.start()
    finally:
        enough.set()

    for client in clients:
        client.join()
    jobs = {job_id: daemon.wait(job_id) for job_id in acknowledged}
    assert [job for job in jobs.values() if job["state"] != "done"] == []
    for job_id, kind in acknowledged.items():
        np.testing.assert_array_equal(pixels(daemon, job_id), expected[kind])
    assert len(daemon.stored()) == sum(daemon.get("/v1/metrics")["jobs"].values())
    attempts = [job["attempts"] for job in jobs.values()]
    print(f"{len(jobs)} jobs, {sum(n > 1 for n in attempts)} interrupted, {max(attempts)} attempts")


def test_memory_and_descriptors_stay_flat(start_daemon):
    daemon = start_daemon("--workers", 2)
    scan = scans.make(acceleration=2)
    bodies, process = [scan.stream(), scan.hdf5(), scan.stream()[:-999]], daemon.process.pid

    def usage_after(count):
        for number in range(0, count, 4):
            for job_id in [daemon.submit(bodies[(number + i) % 3]) for i in range(4)]:
                daemon.wait(job_id)
                for path in ("result.h5", "images/0.png", "metrics"):
                    daemon.request("GET", f"/v1/jobs/{job_id}/{path}")
            daemon.begin_upload(bodies[0], 999).close()
        time.sleep(1)
        memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]
        return int(memory), len(list(Path(f"/proc/{process}/fd").iterdir()))

    usage = [usage_after(count) for count in (400, 800, 800)]
    print(f"(KiB, descriptors) after 400, 1200 and 2000 jobs: {usage}")
    assert usage[-1][0] - usage[0][0] < 8192 and usage[-1][1] == usage[0][1]


def test_100000_stored_jobs_slow_nothing(start_daemon):
    daemon = start_daemon()
    for _ in range(100):
        daemon.run(scans.make().stream())

    def figures():
        starts = [(daemon.stop(), seconds(daemon.start))[1] for _ in range(5)]
        paths = ["/v1/jobs", "/v1/jobs?state=failed", "/v1/metrics"]
        gets = [[seconds(lambda: daemon.get(path)) for _ in range(20)] for path in paths]
        return np.array([statistics.median(times) for times in (starts, *gets)])

    few = figures()
    daemon.stop()
    database = sqlite3.connect(daemon.state_dir / "jobs.sqlite")
    with contextlib.closing(database), database:
        row = database.execute("SELECT * FROM jobs").fetchone()
        copies = ((number, *row[1:]) for number in range(99900))
        database.executemany(f"INSERT INTO jobs VALUES ({','.join('?' * len(row))})", copies)
    for number in range(99900):
        (daemon.state_dir / f"jobs/{number:016x}").mkdir()
    many = figures()
    print(f"ms to start, list, filter and count: {few * 1e3} with 100, {many * 1e3} with 100,000")
    assert daemon.get("/v1/metrics")["jobs"]["done"] == 100000
    assert (many < 2 * few + 0.02).all()


def test_pollers_and_urgent_jobs_are_served_while_every_core_works(start_daemon, tmp_path):
    daemon = start_daemon()
    busy = daemon.submit(scans.make((192, 192), 8, acceleration=3, slices=16).stream(), **ENDLESS)
    daemon.await_work(busy)
    url = f"{daemon.url}/v1/jobs/{busy}"
    (tmp_path / "pause.lua").write_text("function delay() return math.random(0, 100) end")
    paced, reconnecting = ["-s", tmp_path / "pause.lua"], ["-H", "Connection: close"]
    for name, flags in {
        "20 times a second": paced,
        "20 times a second, reconnecting": paced + reconnecting,
        "flat out": [],
        "flat out, reconnecting": reconnecting,
    }.items():
        command = ["wrk", "-t1", "-c200", "-d3s", "--latency", *flags, url]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "errors" not in report and "Non-2xx" not in report, report
        print(f"200 pollers, {name}:", *re.findall(r"(?:50%|99%|Requests/sec:) +\S+", report))

    small = scans.make(acceleration=2).stream()
    urgent = [seconds(lambda: daemon.run(small, priority="urgent")) for _ in range(10)]
    assert daemon.job(busy)["state"] == "running"
    freed = seconds(lambda: (daemon.cancel(busy), daemon.run(small, priority="batch")))
    print(f"urgent jobs done within {max(urgent):.3f} s; next job {freed:.3f} s after a cancel")
