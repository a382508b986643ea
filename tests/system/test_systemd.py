"""The units as they are installed, and the daemon as systemd would run it."""

import contextlib
import functools
import os
import re
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

import scans
from broker import Broker, await_link
from service import BUILD, PATIENCE
from certificates import certify

SOURCE = Path(__file__).parents[2]
SERVICE = (BUILD / "systemd/hssrecond.service").read_text()

# OpenBLAS sets a memory policy, and SQLite an owner when it runs as root. Both go on without.
DISPENSABLE_CALLS = {"mbind", "fchown"}


def analyze(*arguments):
    command = ["systemd-analyze", *arguments]
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def settings(name):
    return re.findall(rf"^{name}=(.*)$", SERVICE, re.MULTILINE)


@functools.cache
def call_groups():
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    groups = (re.sub("#.*", "", paragraph).split() for paragraph in listing.split("\n\n"))
    return {words[0]: words[1:] for words in groups if words}


def expand(names):
    members = (expand(call_groups()[name]) if name[0] == "@" else {name} for name in names)
    return set().union(*members)


def allowed_calls():
    allowed = set()
    for line in settings("SystemCallFilter"):
        names = expand(line.lstrip("~").split())
        allowed = allowed - names if line[0] == "~" else allowed | names
    return allowed


@pytest.fixture
def units(tmp_path):
    """The two units, with the program taken from the build."""
    service = re.sub(r"(?<=ExecStart=)\S+", str(BUILD / "hssrecond"), SERVICE)
    (tmp_path / "hssrecond.service").write_text(service)
    (tmp_path / "hssrecond.socket").write_text((SOURCE / "systemd/hssrecond.socket").read_text())
    return [tmp_path / "hssrecond.service", tmp_path / "hssrecond.socket"]


def test_the_units_verify(units):
    result = analyze("verify", "--man=no", *units)
    assert result.returncode == 0 and "hssrecond" not in result.stdout, result.stdout


def test_the_service_is_rated_at_most_two(units):
    report = analyze("security", "--offline=true", units[0]).stdout
    assert float(re.search(r"Overall exposure level .*: (\d+\.\d)", report)[1]) <= 2.0, report


def test_the_services_user_is_declared(tmp_path):
    declaration = SOURCE / "systemd/sysusers.d/hssrecon.conf"
    command = ["systemd-sysusers", "--dry-run", f"--root={tmp_path}", declaration]
    plan = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
    assert f"Creating user '{settings('User')[0]}'" in plan


@pytest.mark.skipif(bool(os.environ.get("HSSRECON_SANITIZE")), reason="sanitizers add calls")
def test_the_filter_allows_every_call_with_everything_in_use(start_daemon, tmp_path):
    certificate, key = certify(tmp_path, "host", "IP:127.0.0.1,DNS:localhost")
    tls = f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}'
    trace, scan = tmp_path / "trace", scans.make(acceleration=2)
    with contextlib.closing(Broker(tmp_path, tls).start()) as broker:
        daemon = start_daemon(
            *("--tls-certificate", certificate, "--tls-key", key, "--mrd-listen", "localhost:0"),
            *("--nats", f"tls://localhost:{broker.port}", "--nats-ca", certificate),
            prefix=["strace", "--daemonize", "--follow-forks", "--output", trace],
            tls=ssl.create_default_context(cafile=certificate),
        )
        await_link(daemon)
        job = f"/v1/jobs/{daemon.run(scan.hdf5())['id']}"
        for result in ("result.h5", "result.nii.gz", "result.dicom.tar", "images/0.png"):
            daemon.get(f"{job}/{result}")
        assert daemon.request("DELETE", job).status == 204
        with socket.create_connection(("127.0.0.1", daemon.mrd_port), PATIENCE) as scanner:
            scanner.sendall(scan.stream())
            assert scans.read_images(scanner.makefile("rb").read())
        daemon.stop()

    calls = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.MULTILINE))
    assert "seccomp" in calls and calls - allowed_calls() <= DISPENSABLE_CALLS
