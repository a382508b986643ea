"""A fresh daemon on some of the cores, and how long a call takes."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import service

import hssrecon

CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Rig:
    client: hssrecon.Client
    url: str
    mrd_port: int
    program: list[str]  # the command-line client, on the same cores and with an empty cache
    folder: Path


@contextlib.contextmanager
def fresh_rig(cores: int = len(CORES)) -> Iterator[Rig]:
    """It has measured no FFT plan yet."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, CORES[:cores]))]
    with tempfile.TemporaryDirectory() as folder:
        daemon = service.Daemon(folder, "--mrd-listen", "127.0.0.1:0", prefix=pinned)
        try:
            daemon.start()
            program = [*pinned, "env", f"XDG_CACHE_HOME={folder}", str(service.BUILD / "hssrecon")]
            client = hssrecon.Client(daemon.url)
            yield Rig(client, daemon.url, daemon.mrd_port, program, Path(folder))
        finally:
            daemon.stop()


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def first_and_later(action: Callable[[], object], runs: int) -> tuple[float, float]:
    """The seconds of one call, and the median of so many more."""
    return seconds(action), statistics.median(seconds(action) for _ in range(runs))
