"""A real nats-server on loopback, and daemons that join it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

from service import PATIENCE, until

# Debian keeps it off an ordinary user's path.
SERVER = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin") or "nats-server"


class Broker:
    """`config` is further lines for the server's configuration file."""

    def __init__(self, folder, config="", jetstream=True):
        self.folder, self.config, self.jetstream = Path(folder), config, jetstream
        self.process = self.monitor = None
        # Bound but not listening, this keeps the port from others while the server is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self):
        config, log = self.folder / "nats.conf", self.folder / "nats.log"
        store = f'jetstream {{ store_dir: "{self.folder}" }}' if self.jetstream else ""
        config.write_text(f"host: 127.0.0.1\nport: {self.port}\n{store}\n{self.config}\n")
        command = [SERVER, "-c", config, "-m", "-1", "--ports_file_dir", self.folder]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stderr=output)
        ports = self.folder / f"nats-server_{self.process.pid}.ports"

        def ready():
            assert self.process.poll() is None, log.read_text()
            return ports.exists() and ports.read_text().endswith("}")

        until(ready)
        self.monitor = json.loads(ports.read_text())["monitoring"][0]
        return self

    def kill(self):
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait(PATIENCE)
        self.process = None

    def close(self):
        self.kill()
        self.reservation.close()

    def stream(self):
        """The one stream, as the server's monitoring port describes it."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.monitor}/jsz?consumers=1&config=1", timeout=PATIENCE) as reply:
            (stream,) = json.load(reply)["account_details"][0]["stream_detail"]
        return stream

    def tickets(self):
        return self.stream()["state"]["messages"]

    def is_empty(self):
        stream = self.stream()
        pending = [consumer["num_ack_pending"] for consumer in stream["consumer_detail"]]
        return stream["state"]["messages"] == 0 and not any(pending)

    def client(self):
        return Client(self.port)


class Client:
    """Enough of the NATS protocol to publish and to listen in."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(b'CONNECT {"verbose": false}\r\n')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def publish(self, subject, body):
        self.socket.sendall(f"PUB {subject} {len(body)}\r\n".encode() + body + b"\r\n")
        self.messages()

    def subscribe(self, subject):
        self.socket.sendall(f"SUB {subject} 1\r\n".encode())
        self.messages()

    def messages(self):
        """The bodies that have arrived since the last call."""
        self.socket.sendall(b"PING\r\n")
        bodies = []
        while (words := self.input.readline().split()) != [b"PONG"]:
            if words[0] == b"MSG":
                bodies.append(self.input.read(int(words[-1]) + 2)[:-2])
        return bodies


def status(daemon):
    return daemon.get("/v1/metrics")["cluster"]


def itself(daemon):
    return status(daemon)["nodes"][0]


def await_link(*daemons):
    """Returns once the daemons are connected and have heard of each other."""
    ids = {itself(daemon)["id"] for daemon in daemons}
    for daemon in daemons:
        until(lambda: status(daemon)["connected"])
        until(lambda: ids <= {node["id"] for node in status(daemon)["nodes"]})
