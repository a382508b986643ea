"""Jobs and their images."""

import io
import json
import math
import os
import time
import urllib.parse
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from .errors import JobError
from .kspace import KSpace
from .mrd import Image, read_images
from .transport import Transport

Source: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any] | KSpace
Option: TypeAlias = str | int | float | bool

# The daemon answers as soon as the job ends; these only pace the reports of progress.
_WATCHED_WAIT_SECONDS, _UNWATCHED_WAIT_SECONDS = 0.25, 30.0


class Job(TypedDict, total=False):
    """A job as the daemon's API gives it. These are its main members."""

    id: str
    state: str
    options: dict[str, Any]
    progress: dict[str, Any]
    queue_position: int | None
    run_seconds: float | None
    warnings: list[str]
    error: dict[str, str]


def _open(source: Source) -> BinaryIO:
    if isinstance(source, (str, os.PathLike)):
        return open(source, "rb")
    if isinstance(source, np.ndarray):
        source = KSpace(source)
    return io.BytesIO(source.to_mrd() if isinstance(source, KSpace) else source)


def _path(job: Job | str) -> str:
    return "/v1/jobs/" + urllib.parse.quote(job if isinstance(job, str) else job["id"], safe="")


class Client:
    """One daemon. Threads may share a client. A method that takes a job also takes its id.

    The first three arguments default to $HSSRECON_URL, $HSSRECON_TOKEN and $HSSRECON_CA_FILE.
    `retry` is how many seconds to keep trying a daemon that is busy or has gone away.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        retry: float = 60,
    ) -> None:
        self._transport = Transport(
            url or os.environ.get("HSSRECON_URL") or "http://127.0.0.1:9020",
            (token or os.environ.get("HSSRECON_TOKEN") or "").strip(),
            ca_file or os.environ.get("HSSRECON_CA_FILE") or None,
            retry,
        )

    def _get(self, path: str, **query: object) -> Any:
        return json.loads(self._transport.request("GET", path, query))

    def reconstruct(
        self, source: Source, *, view: str = "magnitude", **options: Option
    ) -> NDArray[Any]:
        """Submits a scan, waits, and returns its images. The job's warnings become Python's.

        K-space gives an array on its own axes, less the coils'. A file gives [image, z, y, x], or
        [image, channel, z, y, x] for the view "kspace".
        """
        if isinstance(source, np.ndarray):
            source = KSpace(source)
        if view in ("complex", "kspace"):
            options[view] = True
        job = self.wait(self.submit(source, key=None, **options))
        for warning in job["warnings"]:
            warnings.warn(warning, stacklevel=2)
        images = self.images(job, view)
        if isinstance(source, KSpace):
            return source.arrange(images)
        if len({image.pixels.shape for image in images}) > 1:
            raise ValueError(f"the images differ in size; get them with images({job['id']!r})")
        return np.stack([image.pixels if view == "kspace" else image.pixels[0] for image in images])

    def submit(self, source: Source, *, key: str | None = None, **options: Option) -> Job:
        """Uploads a file, a file's bytes, or k-space. The same `key` again gives the same job."""
        headers = {
            "Content-Type": "application/octet-stream",
            "Idempotency-Key": key or uuid.uuid4().hex,
        }
        with _open(source) as body:
            reply = self._transport.request("POST", "/v1/jobs", options, body, headers)
        return cast(Job, json.loads(reply))

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return cast(Job, self._get(_path(job)))

    def jobs(self, state: str | None = None) -> Iterator[Job]:
        """All jobs, or those in some states ("queued,running"), the newest first."""
        after = None
        while True:
            page = self._get("/v1/jobs", state=state, after=after)
            yield from page["jobs"]
            if not (after := page["next"]):
                return

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float = math.inf,
        progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Returns the job once it is done. Raises JobError if it fails or is cancelled.

        TimeoutError leaves the job running. `progress` sees the job a few times a second.
        """
        deadline = time.monotonic() + timeout
        step = _WATCHED_WAIT_SECONDS if progress else _UNWATCHED_WAIT_SECONDS
        while True:
            seconds = min(step, max(deadline - time.monotonic(), 0))
            latest: Job = self._get(_path(job), wait=f"{seconds:.3f}")
            if progress:
                progress(latest)
            if latest["state"] == "done":
                return latest
            if latest["state"] in ("failed", "cancelled"):
                cause = latest.get("error") or {"code": "cancelled", "message": "job cancelled"}
                error = JobError(cause["code"], cause["message"])
                error.job_id = latest["id"]
                raise error
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {latest['id']} is still {latest['state']}")

    def images(self, job: Job | str, view: str = "magnitude") -> list[Image]:
        """The images of a job that is done, with their counters and geometry."""
        return read_images(self.download(job, "result.mrd", view))

    def download(self, job: Job | str, name: str, view: str = "magnitude") -> bytes:
        """A file such as "result.h5", "result.nii.gz", "result.dicom.tar" or "images/0.png"."""
        return self._transport.request("GET", f"{_path(job)}/{name}", {"view": view})

    def metrics(self, job: Job | str | None = None) -> dict[str, Any]:
        """The figures of a job, or of the daemon."""
        return dict(self._get("/v1/metrics" if job is None else f"{_path(job)}/metrics"))

    def cancel(self, job: Job | str) -> Job:
        return cast(Job, json.loads(self._transport.request("POST", f"{_path(job)}/cancel")))

    def delete(self, job: Job | str) -> None:
        """Removes the job with its scan and images."""
        self._transport.request("DELETE", _path(job))
