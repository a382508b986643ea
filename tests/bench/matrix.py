"""Time each size, method, input format and output format through each way in."""

import argparse
import functools
import json
import socket
import statistics
import struct
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cases
import scans
from cases import Array, Size
from rig import CORES, Rig, first_and_later, fresh_rig
from table import Cell, Table

from hssrecon import mrd

SIZES = ["64x64x1x4", "127x131x1x7", "225x175x1x8", "256x256x1x32", "1x320x640x16"]
SIZES += ["192x192x1x12x16", "61x67x31x9", "96x96x64x32"]
# Where something else varies, these few stand for the sizes.
METHOD_SIZES = ["64x64x1x4", "127x131x1x7"]
FORMAT_SIZES = ["64x64x1x4", "192x192x1x12x16"]

METHODS = ("zero-filled", "fast", "sake", "aloha", "paper")
PAPER_UPDATES = 20
ENCODERS = {"ismrmrd": cases.to_ismrmrd, "mrd": cases.to_mrd, "fastmri": cases.to_fastmri}
INPUTS = (*ENCODERS, "cfl")
OUTPUTS = ("h5", "mrd", "nii.gz", "dicom.tar", "png", "json")
COLUMNS = {"size": 16, "method": 11, "route": 6, "input": 7, "output": 9, "cores": 5}
COLUMNS |= {"first s": 8, "later s": 8, "job s": 8, "job speed-up": 12}


class Trial(NamedTuple):
    size: Size
    method: str = "fast"
    route: str = "http"
    input: str = "mrd"
    output: str = "mrd"
    cores: int = len(CORES)

    @property
    def options(self) -> dict[str, str]:
        updates = {"updates": str(PAPER_UPDATES)} if self.method == "paper" else {}
        return {"method": self.method, **updates}


def vary_cores(size: Size) -> Iterator[Trial]:
    for cores in sorted({1, min(2, len(CORES)), len(CORES)}):
        yield Trial(size, cores=cores)


def vary_methods(size: Size) -> Iterator[Trial]:
    for method in METHODS:
        for route in ("http", "tcp", "run"):
            yield Trial(size, method, route)


# Formats are timed under zero filling, where they are most of the work.
def vary_inputs(size: Size) -> Iterator[Trial]:
    yield Trial(size, "zero-filled", "tcp")
    for name in INPUTS:
        if name != "fastmri" or size.z == 1:
            for route in ("submit" if name == "cfl" else "http", "run"):
                yield Trial(size, "zero-filled", route, input=name)


def vary_outputs(size: Size) -> Iterator[Trial]:
    for name in OUTPUTS:
        for route in ("http", "run"):
            yield Trial(size, "zero-filled", route, output=name)


PARTS = {
    "sizes": (vary_cores, SIZES),
    "methods": (vary_methods, METHOD_SIZES),
    "inputs": (vary_inputs, FORMAT_SIZES),
    "outputs": (vary_outputs, FORMAT_SIZES),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=PARTS, action="append", help="a part (default: all)")
    parser.add_argument(
        "--size",
        type=Size.parse,
        action="append",
        help="XxYxZxCOILS[xSLICES], in place of each part's own sizes; may be repeated",
    )


@functools.lru_cache(maxsize=1)
def undersampled(size: Size) -> Array:
    """Every third line, or 2 x 2 in 3D, and a centre."""
    acceleration = (2, 2) if size.z > 1 else 3
    mask = scans.regular_mask((size.z, size.y), acceleration, min(size.y // 4, 24))
    kspace: Array = cases.simulate(size) * mask[..., None]
    return kspace


def write_input(trial: Trial, folder: Path) -> Path:
    path = folder / f"scan.{trial.input}"
    if trial.input == "cfl":
        cases.write_cfl(path, undersampled(trial.size))
    else:
        path.write_bytes(ENCODERS[trial.input](undersampled(trial.size)))
    return path


def through_http(rig: Rig, trial: Trial, scan: Path) -> None:
    single = {"png": "images/0.png", "json": "images/0"}
    job = rig.client.wait(rig.client.submit(scan, key=None, **trial.options))
    rig.client.download(job, single.get(trial.output, f"result.{trial.output}"))


def through_tcp(rig: Rig, trial: Trial, scan: Path) -> None:
    config = json.dumps({"parameters": trial.options}).encode()
    with socket.create_connection(("127.0.0.1", rig.mrd_port)) as connection:
        with ThreadPoolExecutor(1) as pool, connection.makefile("rb") as incoming:
            reply = pool.submit(incoming.read)
            connection.sendall(struct.pack("<HI", 2, len(config)) + config + scan.read_bytes())
            if not mrd.read_images(reply.result()):
                raise RuntimeError(f"no images came over TCP, but {reply.result()!r}")


def through_program(rig: Rig, trial: Trial, scan: Path) -> None:
    flags = [f"--{name}={value}" for name, value in trial.options.items()]
    flags += ["--url", rig.url] if trial.route == "submit" else []
    output = rig.folder / f"result.{trial.output}"
    command = [*rig.program, trial.route, "--quiet", *flags, "-o", str(output), str(scan)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


ROUTES: dict[str, Callable[[Rig, Trial, Path], None]] = {
    "http": through_http,
    "tcp": through_tcp,
    "submit": through_program,
    "run": through_program,
}


def measure(trial: Trial, runs: int) -> tuple[float, float, float | None]:
    """The first call, the later ones, and the later jobs by the daemon's own clock."""
    with fresh_rig(trial.cores) as rig:
        scan = write_input(trial, rig.folder)
        first, later = first_and_later(lambda: ROUTES[trial.route](rig, trial, scan), runs)
        jobs = [job["run_seconds"] or 0.0 for job in rig.client.jobs()][:runs]
    return first, later, statistics.median(jobs) if jobs else None


def run(arguments: argparse.Namespace) -> None:
    table = Table(COLUMNS, arguments.csv)
    on_one_core: dict[Trial, float | None] = {}
    for part in arguments.only or PARTS:
        vary, sizes = PARTS[part]
        for size in arguments.size or map(Size.parse, sizes):
            for trial in vary(size):
                first, later, job = measure(trial, arguments.runs)
                alone = on_one_core.get(trial._replace(cores=1))
                speed_up: Cell = alone / job if alone and job else None
                if trial.cores == 1:
                    on_one_core[trial] = job
                table.add(str(size), *trial[1:], first, later, job, speed_up)
