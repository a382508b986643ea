"""The real daemon on a free loopback port, and a small HTTP client for it."""

import http.client
import json
import os
import re
import signal
import subprocess
import time
import urllib.parse
from pathlib import Path

BUILD = Path(os.environ.get("HSSRECON_BUILD", Path(__file__).parents[2] / "build"))
PATIENCE = 120  # seconds; generous, for sanitizers on a busy machine
# Options under which an undersampled scan runs until it is stopped, on one plane.
ENDLESS = {"method": "paper", "updates": 100000, "patience": 100000}
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def until(condition, seconds=PATIENCE):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    def json(self):
        return json.loads(self.body)


class Daemon:
    """`arguments` are further flags. `prefix` is a command to run it under, such as taskset."""

    def __init__(self, folder, *arguments, prefix=(), env=None, token=None, tls=None):
        self.folder, self.arguments = Path(folder), [str(argument) for argument in arguments]
        self.prefix, self.env, self.token, self.tls = list(prefix), env or {}, token, tls
        self.state_dir, self.log_path = self.folder / "state", self.folder / "log"
        self.process = self.port = self.mrd_port = None
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_path.touch()

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def start(self):
        """Returns once it is ready. A restart keeps the HTTP port."""
        earlier = len(self.log)
        command = [*self.prefix, BUILD / "hssrecond", "--listen", f"127.0.0.1:{self.port or 0}"]
        command += ["--state-dir", self.state_dir, *self.arguments]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | self.env
            )

        def ready():
            assert self.process.poll() is None, self.log[earlier:]
            return re.search(r"serving https?://\S+:(\d+)\n", self.log[earlier:])

        self.port = int(until(ready)[1])
        mrd = re.search(r"MRD.* \S+:(\d+)\n", self.log[earlier:])
        self.mrd_port = mrd and int(mrd[1])
        return self

    def kill(self, number=signal.SIGKILL):
        """Returns the exit status."""
        process, self.process = self.process, None
        process.send_signal(number)
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()

    def stop(self):
        """Fails unless it exits cleanly, with no sanitizer report in any of its runs."""
        status = self.kill(signal.SIGTERM) if self.process else 0
        clean = status == 0 and not SANITIZER_REPORT.search(self.log)
        assert clean, f"exit status {status}\n{self.log[-20000:]}"

    def restart(self):
        self.stop()
        return self.start()

    def connect(self):
        address = {"host": "127.0.0.1", "port": self.port, "timeout": PATIENCE}
        if self.tls:
            return http.client.HTTPSConnection(**address, context=self.tls)
        return http.client.HTTPConnection(**address)

    def request(self, method, path, body=None, headers=None):
        authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = self.connect()
        try:
            connection.request(method, path, body, authorization | (headers or {}))
            return Reply(connection.getresponse())
        finally:
            connection.close()

    def get(self, path):
        """The body of a GET that must succeed: parsed if it is JSON, else bytes."""
        reply = self.request("GET", path)
        assert reply.status == 200, reply.body
        is_json = reply.headers.get_content_type() == "application/json"
        return reply.json() if is_json else reply.body

    def post(self, scan, headers=None, **options):
        """Uploads bytes or a file, and returns the reply."""
        body = scan.read_bytes() if isinstance(scan, Path) else scan
        query = "?" + urllib.parse.urlencode(options) if options else ""
        return self.request("POST", "/v1/jobs" + query, body, headers)

    def begin_upload(self, scan, sent, headers=None):
        """Returns the connection, after only the first `sent` bytes."""
        connection = self.connect()
        headers = {"Content-Length": len(scan), **(headers or {})}
        connection.request("POST", "/v1/jobs", scan[:sent], headers)
        return connection

    def submit(self, scan, **options):
        """Returns the id of a job that must be accepted."""
        reply = self.post(scan, **options)
        assert reply.status == 202, reply.body
        return reply.json()["id"]

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def await_work(self, job_id):
        """Returns the job once a worker has taken it up."""

        def working():
            job = self.job(job_id)
            assert job["state"] in ("queued", "running"), job
            return job["state"] == "running" and job["progress"]["planes"] > 0 and job

        return until(working)

    def cancel(self, job_id):
        reply = self.request("POST", f"/v1/jobs/{job_id}/cancel")
        assert reply.status == 200, reply.body
        return reply.json()

    def stored(self):
        """The names of the jobs that have anything in the state directory."""
        folders = ("jobs", "pending", "attempts", "streams")
        return {path.name for folder in folders for path in (self.state_dir / folder).iterdir()}

    def wait(self, job_id):
        """Returns the job once it has ended, in whatever state."""
        job = self.get(f"/v1/jobs/{job_id}?wait={PATIENCE - 5}")
        assert job["state"] not in ("queued", "running"), job
        return job

    def run(self, scan, **options):
        """Submits a job that must succeed, and returns it once done."""
        job = self.wait(self.submit(scan, **options))
        assert job["state"] == "done", job.get("error")
        return job

    def refusal(self, scan, **options):
        """The (code, message) of a scan that must be refused, at upload or as a failed job."""
        reply = self.post(scan, **options)
        if reply.status != 202:
            return reply.json()["code"], reply.json()["detail"]
        job = self.wait(reply.json()["id"])
        assert job["state"] == "failed", job
        return job["error"]["code"], job["error"]["message"]
