"""Tokens, TLS, and the checks that keep web pages away from a daemon on loopback."""

import signal
import ssl
import subprocess

import pytest

import scans
from service import BUILD, until

SCAN = scans.make().stream()
SUBMIT, READ = "submit-0123456789abcdef", "read-0123456789abcdef"


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """The flags for tokens, and those for TLS."""
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "tokens").write_text(f"submit {SUBMIT}\nread {READ}\n")
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1,DNS:recon.test"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ["--tls-certificate", folder / "certificate", "--tls-key", folder / "key"]
    return ["--token-file", folder / "tokens"], tls


@pytest.fixture(scope="module")
def guarded(start_module_daemon, secrets):
    tokens, tls = secrets
    context = ssl.create_default_context(cafile=tls[1])
    return start_module_daemon(*tokens, *tls, "--allowed-hosts", "a.test, b.test", tls=context)


def status(daemon, request_line, token=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return daemon.request(*request_line.split(), headers=headers).status


def test_each_role_reaches_only_its_own_routes(guarded):
    job_id = guarded.post(SCAN, {"Authorization": f"Bearer {SUBMIT}"}).json()["id"]
    assert status(guarded, f"GET /v1/jobs/{job_id}?wait=100", READ) == 200
    for template, operations in guarded.get("/v1/openapi.json")["paths"].items():
        for method, operation in operations.items():
            line = f"{method.upper()} {template.format(id=job_id, n=0)}".replace("GET", "HEAD")
            is_open = operation.get("security") == []
            for token in (None, SUBMIT[:-1], SUBMIT + "0"):
                assert status(guarded, line, token) == (200 if is_open else 401), line
            may_read = method == "get" and not template.endswith("input")
            assert status(guarded, line, READ) == (200 if may_read else 403), line
    assert status(guarded, f"DELETE /v1/jobs/{job_id}", SUBMIT) == 204
    assert SUBMIT not in guarded.log


def test_an_upload_without_a_token_is_told_why(guarded):
    reply = guarded.post(bytes(5 << 20))
    assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Bearer")


def test_sighup_replaces_the_tokens_unless_the_file_is_broken(start_daemon, tmp_path):
    path = tmp_path / "tokens"
    path.write_text(f"submit {SUBMIT}\n")
    daemon = start_daemon("--token-file", path)
    for contents, line in ((f"read {READ}\n", "were read again"), ("read\n", "old tokens stay")):
        path.write_text(contents)
        daemon.process.send_signal(signal.SIGHUP)
        until(lambda: line in daemon.log)
        assert [status(daemon, "GET /v1/jobs", token) for token in (SUBMIT, READ)] == [401, 200]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "[::1]:9", "b.test", "recon.test"])
def test_own_names_are_served(guarded, host):
    assert status(guarded, "GET /healthz", Host=host) == 200


@pytest.mark.parametrize(
    "host", ["other.test", "localhost.other.test", "localhost:1@other.test", "192.0.2.1", "", "["]
)
def test_foreign_hosts_are_refused(daemon, host):
    assert status(daemon, "GET /v1/jobs", Host=host) == status(daemon, "GET /", Host=host) == 403


def test_only_the_daemons_own_pages_may_call_it(daemon):
    assert daemon.post(SCAN, {"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"}).status == 202
    for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
        assert daemon.post(SCAN, {"Origin": origin}).status == 403
        assert status(daemon, "OPTIONS /v1/jobs", Origin=origin) == 403
    for site in ("cross-site", "same-site"):
        assert status(daemon, "GET /v1/jobs", Sec_Fetch_Site=site) == 403
        assert status(daemon, "GET /", Sec_Fetch_Site=site) == 200
    assert "default-src 'none'" in daemon.request("GET", "/").headers["Content-Security-Policy"]


def test_off_loopback_needs_both_tokens_and_tls(secrets, tmp_path):
    for flags in ([], *secrets):
        command = [BUILD / "hssrecond", "--state-dir", tmp_path, "--listen", "0.0.0.0:0", *flags]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 2 and "off loopback" in result.stderr
