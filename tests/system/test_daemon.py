"""Settings, and the daemon's side of systemd."""

import contextlib
import http.client
import re
import socket
import subprocess
from pathlib import Path

import pytest

from service import BUILD, PATIENCE

DEFAULT_FILE = Path(__file__).parents[2] / "etc/hssrecond.conf"


def hssrecond(*arguments):
    command = [BUILD / "hssrecond", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def settings(*arguments):
    result = hssrecond("--print-config", *arguments)
    assert result.returncode == 0, result.stderr
    return dict(re.findall(r"^([a-z-]+) = (.*)$", result.stdout, re.MULTILINE))


def test_the_default_file_shows_every_key_and_its_default(tmp_path):
    defaults = settings()
    assert settings("--config", DEFAULT_FILE) == defaults
    assert defaults["listen"] == "127.0.0.1:9020"

    text = DEFAULT_FILE.read_text()
    flags = re.findall(r"^  --(\S+)", hssrecond("--help").stdout.split("Each of")[1], re.MULTILINE)
    assert sorted(re.findall(r"^#(\S+) =", text, re.MULTILINE)) == sorted(flags)
    (tmp_path / "all").write_text(re.sub(r"^#(?=\S+ =)", "", text, flags=re.MULTILINE))
    shown = settings("--config", tmp_path / "all")
    assert {key for key in defaults if shown[key] != defaults[key]} <= {"workers", "memory-budget"}


def test_flags_override_the_file_and_secrets_stay_hidden(tmp_path):
    (tmp_path / "ini").write_text("workers = 3\nmax-queue = 5\nnats-password = hunter2\n")
    shown = settings("--workers", "4", "--config", tmp_path / "ini")
    assert (shown["workers"], shown["max-queue"]) == ("4", "5")
    assert "nats-password" not in shown


@pytest.mark.parametrize(
    "arguments, naming",
    [
        ("--wrokers 2", "wrokers"),
        ("--workers", "workers"),
        ("--workers 0", "nats"),
        ("--state-dir=", "state-dir"),
        ("--listen 127.0.0.1:70000", "70000"),
        ("--listen 9020", "address"),
        ("--tls-key key.pem", "tls-certificate"),
        ("--config /no/such/file", "/no/such/file"),
        ("--token-file /dev/null", "no token"),
        ("--tls-key /dev/null --tls-certificate /dev/null", "cannot use"),
    ],
)
def test_bad_settings_are_named(tmp_path, arguments, naming):
    result = hssrecond("--state-dir", tmp_path, "--listen", "127.0.0.1:0", *arguments.split())
    assert result.returncode == 2 and naming in result.stderr


def test_systemd_hears_of_readiness_life_and_stopping(start_daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)
        watchdog = {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "600000"}
        daemon = start_daemon(env=watchdog | {"JOURNAL_STREAM": "1:1"})
        assert systemd.recv(999) == b"READY=1"
        assert systemd.recv(999).startswith(b"WATCHDOG=1\n")
        daemon.stop()
        while systemd.recv(999) != b"STOPPING=1":
            pass
    assert all(re.match(r"<\d>", line) for line in daemon.log.splitlines())


@contextlib.contextmanager
def activated(listening, state_dir):
    script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    command = ["sh", "-c", script, "sh", BUILD / "hssrecond", "--state-dir", state_dir]
    with subprocess.Popen(command, stdin=listening, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_passed_socket_serves_and_outlasts_the_daemon(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        for _ in range(2):
            early = http.client.HTTPConnection(*listening.getsockname(), timeout=PATIENCE)
            early.request("GET", "/healthz")
            with activated(listening, tmp_path) as process:
                assert early.getresponse().status == 200
                process.terminate()
                assert process.wait(PATIENCE) == 0, process.stderr.read()


def test_a_passed_socket_off_loopback_needs_tokens_and_tls(tmp_path):
    with socket.create_server(("0.0.0.0", 0)) as listening:
        with activated(listening, tmp_path) as process:
            assert process.wait(PATIENCE) == 2 and "off loopback" in process.stderr.read()
