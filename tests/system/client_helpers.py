"""What the tests of the clients share: the command line, and a server that says what it is told."""

import contextlib
import http.server
import json
import os
import subprocess
import threading
import time

import numpy as np
import scans
from scipy import fft
from service import BUILD, PATIENCE, SANITIZER_REPORT

ENDLESS = {"method": "paper", "updates": 100000, "patience": 10000}
ENDLESS_FLAGS = [f"--{name}={value}" for name, value in ENDLESS.items()]


def phantom_kspace(size, coils=6):
    """For a size (x, y, z): k-space as [coil, z, y, x], and its image as [z, y, x]."""
    axes = ((np.arange(n) - n // 2) / (n / 2) for n in size[::-1])
    grid = np.meshgrid(*axes, indexing="ij", sparse=True)
    seen = [scans.phantom(grid, size) * scans.sensitivity(grid, c, coils) for c in range(coils)]
    return scans.centred(fft.fftn, np.array(seen), (1, 2, 3)), np.linalg.norm(seen, axis=0)


class Program:
    """Runs `hssrecon` in `folder`, with a scratch folder and a cache that tests can inspect."""

    def __init__(self, folder, cache, **environment):
        self.folder, self.scratch, self.cache = folder, folder / "tmp", cache
        self.scratch.mkdir(exist_ok=True)
        self.environment = {"TMPDIR": str(self.scratch), "XDG_CACHE_HOME": str(cache)} | environment

    def start(self, *arguments, env=None, **streams):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HSSRECON_")}
        return subprocess.Popen(
            [BUILD / "hssrecon", *map(str, arguments)],
            cwd=self.folder,
            env=inherited | self.environment | (env or {}),
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams,
        )

    def finish(self, process, status=0, stdin=None):
        """Checks the exit status, and that neither scratch nor half a file is left."""
        try:
            out, err = (text.decode() for text in process.communicate(stdin, PATIENCE))
        finally:
            process.kill()
        assert process.returncode == status and not SANITIZER_REPORT.search(err), err
        assert not [*self.scratch.iterdir(), *self.folder.glob(".hssrecon-*")]
        return subprocess.CompletedProcess(process.args, status, out, err)

    def __call__(self, *arguments, status=0, stdin=None, env=None):
        return self.finish(self.start(*arguments, env=env), status, stdin)

    def json(self, *arguments, **settings):
        return json.loads(self(*arguments, "--json", **settings).stdout)


class _Scripted(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # so that it answers Expect: 100-continue

    def answer(self):
        self.close_connection = True
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.time = time.monotonic()
        self.server.requests.append(self)
        reply = self.server.replies.pop(0)
        if reply is None:
            return
        status, body, headers = (*reply, {})[:3]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body), "Connection": "close"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_server(*replies):
    """Gives each (status, body[, headers]) in turn; None hangs up. Has `url` and `requests`."""
    with http.server.HTTPServer(("127.0.0.1", 0), _Scripted) as server:
        server.replies, server.requests = list(replies), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
