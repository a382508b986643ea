"""Tokens and TLS in both clients."""

from types import SimpleNamespace

import pytest
import scans
from client_helpers import Program, scripted_server
from test_access import READ, SUBMIT, secrets  # noqa: F401

import hssrecon

SCAN = scans.make()
STRANGER = "stranger-0123456789abcdef"


@pytest.fixture(scope="module")
def site(start_module_daemon, secrets):  # noqa: F811
    tokens, tls = secrets
    url = f"https://127.0.0.1:{start_module_daemon(*tokens, *tls).port}"
    return SimpleNamespace(url=url, token_file=tokens[1], certificate=str(tls[1]))


@pytest.fixture
def cli(tmp_path, site):
    return Program(tmp_path, tmp_path, HSSRECON_URL=site.url, HSSRECON_CA_FILE=site.certificate)


def test_the_command_line_takes_a_token_from_a_file_or_the_environment(cli, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{SUBMIT}\r\n")
    job = cli.json("submit", "-", "--token-file=token", "-o", "out.mrd", stdin=SCAN.stream())
    assert cli.json("status", job["id"], env={"HSSRECON_TOKEN": READ}) == job


@pytest.mark.parametrize("token", ["", READ, STRANGER])
def test_the_command_line_tells_of_denied_access(cli, token):
    done = cli("submit", "-", stdin=bytes(2 << 20), env={"HSSRECON_TOKEN": token}, status=7)
    assert "token" in done.stderr and READ not in done.stderr and STRANGER not in done.stderr


def test_the_command_line_checks_the_certificate_and_its_own_files(cli, site):
    assert "--ca-file" in cli("list", env={"HSSRECON_CA_FILE": ""}, status=7).stderr
    assert "CA file" in cli("list", "--ca-file=absent.pem", status=2).stderr
    message = cli("list", "--token-file", site.token_file, status=2).stderr
    assert "one token and nothing else" in message and SUBMIT not in message


def test_python_takes_a_token_and_checks_the_certificate(site):
    url, trusted = site.url, site.certificate
    images = hssrecon.Client(url, token=SUBMIT, ca_file=trusted).reconstruct(SCAN.stream())
    assert scans.error(images, SCAN.truth) < 0.02
    for token, code in ((READ, "forbidden"), (STRANGER, "unauthorized")):
        with pytest.raises(hssrecon.RequestError, match=code):
            hssrecon.Client(url, token=token, ca_file=trusted, retry=0).submit(bytes(30 << 20))
    with pytest.raises(hssrecon.Unreachable, match="untrusted"):
        hssrecon.Client(url, token=SUBMIT).metrics()


def test_neither_speaks_plain_http_off_loopback(cli):
    with scripted_server() as server:
        # No loopback address, although it would lead to this server.
        url = server.url.replace("127.0.0.1", "0.0.0.0")
        assert "https://" in cli("list", "--url", url, status=2).stderr
        with pytest.raises(ValueError, match="https://"):
            hssrecon.Client(url)
    assert not server.requests
