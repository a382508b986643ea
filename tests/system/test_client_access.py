"""Tokens and TLS in both clients."""

import subprocess

import pytest
import scans
from client_helpers import Program, scripted_server

import hssrecon

SCAN = scans.make()
SUBMITTER, READER, STRANGER = (letter * 32 for letter in "srx")


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    (folder / "tokens").touch(0o600)
    (folder / "tokens").write_text(f"submit {SUBMITTER}\nread {READER}\n")
    return folder


@pytest.fixture(scope="module")
def url(start_module_daemon, secrets):
    files = {"token-file": "tokens", "tls-certificate": "certificate.pem", "tls-key": "key.pem"}
    daemon = start_module_daemon(*(f"--{flag}={secrets / name}" for flag, name in files.items()))
    return f"https://127.0.0.1:{daemon.port}"


@pytest.fixture
def cli(tmp_path, url, secrets):
    trusted = str(secrets / "certificate.pem")
    return Program(tmp_path, tmp_path, HSSRECON_URL=url, HSSRECON_CA_FILE=trusted)


def test_the_command_line_takes_a_token_from_a_file_or_the_environment(cli, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{SUBMITTER}\r\n")
    job = cli.json("submit", "-", "--token-file=token", "-o", "out.mrd", stdin=SCAN.stream())
    assert cli.json("status", job["id"], env={"HSSRECON_TOKEN": READER}) == job


@pytest.mark.parametrize("token", ["", READER, STRANGER])
def test_the_command_line_tells_of_denied_access(cli, token):
    done = cli("submit", "-", stdin=bytes(2 << 20), env={"HSSRECON_TOKEN": token}, status=7)
    assert "token" in done.stderr and READER not in done.stderr and STRANGER not in done.stderr


def test_the_command_line_checks_the_certificate_and_its_own_files(cli, secrets):
    assert "--ca-file" in cli("list", env={"HSSRECON_CA_FILE": ""}, status=7).stderr
    assert "CA file" in cli("list", "--ca-file=absent.pem", status=2).stderr
    message = cli("list", "--token-file", secrets / "tokens", status=2).stderr
    assert "one token and nothing else" in message and SUBMITTER not in message


def test_python_takes_a_token_and_checks_the_certificate(url, secrets):
    trusted = secrets / "certificate.pem"
    images = hssrecon.Client(url, token=SUBMITTER, ca_file=trusted).reconstruct(SCAN.stream())
    assert scans.error(images, SCAN.truth) < 0.02
    for token, code in ((READER, "forbidden"), (STRANGER, "unauthorized")):
        with pytest.raises(hssrecon.RequestError, match=code):
            hssrecon.Client(url, token=token, ca_file=trusted, retry=0).submit(bytes(30 << 20))
    with pytest.raises(hssrecon.Unreachable, match="untrusted"):
        hssrecon.Client(url, token=SUBMITTER).metrics()


def test_neither_speaks_plain_http_off_loopback(cli):
    with scripted_server() as server:
        # No loopback address, although it would lead to this server.
        url = server.url.replace("127.0.0.1", "0.0.0.0")
        assert "https://" in cli("list", "--url", url, status=2).stderr
        with pytest.raises(ValueError, match="https://"):
            hssrecon.Client(url)
    assert not server.requests
