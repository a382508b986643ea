"""HTTP to the daemon, with its token, its certificate and retries."""

import contextlib
import http.client
import ipaddress
import json
import os
import re
import ssl
import time
import urllib.parse
from collections.abc import Mapping
from typing import BinaryIO

from .errors import RequestError, Unreachable

# 502 and 504 come from a proxy whose daemon is away.
_PASSING_STATUSES = (429, 502, 503, 504, 507)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0
# The daemon is silent while it makes a large export.
_SILENT_SECONDS = 300
_CHUNK_BYTES = 1 << 19


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refusal(status: int, body: bytes) -> RequestError:
    try:
        problem = json.loads(body)
        error = RequestError(problem["code"], problem["detail"])
    except (ValueError, KeyError, TypeError):
        error = RequestError("internal", f"the server answered with HTTP status {status}")
    error.status = status
    return error


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Transport:
    """Connects directly and follows no redirect, so scans and the token go nowhere else."""

    def __init__(
        self, url: str, token: str, ca_file: str | os.PathLike[str] | None, retry: float
    ) -> None:
        self._url = urllib.parse.urlsplit(url)
        self._host = self._url.hostname or ""
        if self._url.scheme not in ("http", "https") or not self._host:
            raise ValueError("the daemon's URL must be like http://127.0.0.1:9020")
        if self._url.scheme == "http" and not _is_loopback(self._host):
            raise ValueError("a daemon on another machine needs an https:// URL")
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("a token is one word of printable ASCII")
        secure = self._url.scheme == "https"
        self._tls = ssl.create_default_context(cafile=ca_file) if secure else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._retry = retry
        self._was_reached = False

    def _connection(self) -> http.client.HTTPConnection:
        address = self._url.netloc
        if self._tls:
            return http.client.HTTPSConnection(
                address, timeout=_SILENT_SECONDS, blocksize=_CHUNK_BYTES, context=self._tls
            )
        return http.client.HTTPConnection(address, timeout=_SILENT_SECONDS, blocksize=_CHUNK_BYTES)

    def _attempt(
        self, method: str, target: str, body: BinaryIO | None, headers: dict[str, str]
    ) -> tuple[http.client.HTTPResponse, bytes]:
        if body:
            headers["Content-Length"] = str(body.seek(0, os.SEEK_END))
            body.seek(0)
        with contextlib.closing(self._connection()) as connection:
            connection.connect()
            self._was_reached = True
            # The daemon refuses an upload without reading it; its answer is there all the same.
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                connection.request(method, target, body, headers)
            response = connection.getresponse()
            return response, response.read()

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: BinaryIO | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Tries again while the daemon is busy, or away after it was reached once."""
        pairs = {key: _as_text(value) for key, value in (query or {}).items() if value is not None}
        target = f"{self._url.path.rstrip('/')}{path}?{urllib.parse.urlencode(pairs)}".rstrip("?")
        all_headers = {**self._headers, **(headers or {})}
        pause, deadline = _FIRST_PAUSE_SECONDS, None
        while True:
            error: RequestError | Unreachable
            try:
                response, reply = self._attempt(method, target, body, all_headers)
            except ssl.SSLCertVerificationError as cause:
                raise Unreachable("untrusted", f"{self._host}: {cause.verify_message}") from cause
            except (OSError, http.client.HTTPException) as cause:
                error = Unreachable("unavailable", f"cannot reach {self._url.netloc}: {cause}")
                may_pass, asked = self._was_reached, ""
            else:
                if response.status < 300:
                    return reply
                error = _refusal(response.status, reply)
                may_pass = response.status in _PASSING_STATUSES
                asked = response.headers.get("Retry-After", "")
            deadline = deadline or time.monotonic() + self._retry
            delay = max(pause, int(asked) if asked.isdecimal() else 0)
            if not may_pass or time.monotonic() + delay > deadline:
                raise error
            time.sleep(delay)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
