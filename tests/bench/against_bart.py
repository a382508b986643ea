"""Time and score the daemon beside BART's ESPIRiT with L1-wavelet, on the same k-space."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases
import numpy as np
from cases import Array, Size
from rig import CORES, Rig, first_and_later, fresh_rig, seconds
from table import Cell, Table

import hssrecon
from hssrecon import mrd

SIMULATED = {
    "plane": (Size(1, 320, 640, 16), "poisson:6"),
    "stack": (Size(320, 320, 1, 20, slices=8), "uniform:4"),
}
COLUMNS = {"case": 24, "size": 18, "mask": 10, "first s": 8, "later s": 8, "BART s": 8}
COLUMNS |= {"times BART": 10, "PSNR": 7, "BART PSNR": 9}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, help="of ISMRMRD, fastMRI or BART files (default: simulate)"
    )
    parser.add_argument("--only", default="", help="the cases whose name holds this")
    parser.add_argument(
        "--undersample", help="the mask for fully sampled scans (default for files: uniform:4)"
    )
    parser.add_argument("--weight", type=float, default=0.003, help="of BART's L1 term (0.003)")


def read_kspace(rig: Rig, path: Path) -> tuple[Array, bool]:
    """As the daemon assembles and whitens it, and whether it is fully sampled."""
    command = [*rig.program, "run", "--quiet", "--json", "--method=zero-filled"]
    output = rig.folder / "kspace.mrd"
    done = subprocess.run(
        [*command, "--view=kspace", "-o", output, "--", path], capture_output=True, text=True
    )
    if done.returncode:
        raise ValueError(done.stderr.strip())
    kspace = np.stack([image.pixels for image in mrd.read_images(output.read_bytes())])
    return kspace, json.loads(done.stdout)["scan"]["acceleration"] == 1


def load_cases(rig: Rig, arguments: argparse.Namespace) -> Iterator[tuple[str, Array, str | None]]:
    """Each case's name, k-space, and the mask to thin it by if it is fully sampled."""
    if not arguments.folder:
        for name, (size, mask) in SIMULATED.items():
            if arguments.only in name:
                yield name, cases.simulate(size), arguments.undersample or mask
        return
    for path in sorted(arguments.folder.iterdir()):
        if path.is_file() and path.suffix != ".hdr" and arguments.only in path.name:
            try:
                kspace, is_full = read_kspace(rig, path)
            except ValueError as error:
                print(f"skipped {path.name}: {error}", file=sys.stderr)
            else:
                yield path.name, kspace, (arguments.undersample or "uniform:4") if is_full else None


def run_bart(kspace: Array, weight: float, folder: Path) -> tuple[Array, float]:
    """One map and 100 iterations, on every core. Writing its input is not timed."""
    volume = kspace.shape[2:]
    spanned = [length for length in volume if length > 1]
    shape = (*[1] * (3 - len(spanned)), *spanned)  # BART expects a plane in its first two axes
    for index, plane in enumerate(kspace):
        cases.write_cfl(folder / f"kspace{index}", plane.reshape(1, -1, *shape))
    threads = str(max(len(CORES) // len(kspace), 1))
    environment = os.environ | {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}

    def reconstruct(index: int) -> Array:
        data, maps, image = (f"{name}{index}" for name in ("kspace", "maps", "image"))
        wavelet = f"W:{2 ** len(spanned) - 1}:0:{weight}"
        for step in (
            ["ecalib", "-m1", data, maps],
            ["pics", "-S", "-i100", "-R", wavelet, data, maps, image],
        ):
            subprocess.run(
                ["bart", *step], cwd=folder, env=environment, capture_output=True, check=True
            )
        return abs(np.fromfile(folder / f"{image}.cfl", np.complex64)).reshape(volume)

    images: list[Array] = []
    with ThreadPoolExecutor(len(CORES)) as pool:
        taken = seconds(lambda: images.extend(pool.map(reconstruct, range(len(kspace)))))
    return np.stack(images), taken


def run_daemon(kspace: Array, runs: int) -> tuple[Array, float, float]:
    """From the upload of ISMRMRD HDF5 to the download of result.h5: first, and later."""
    body, jobs = cases.to_ismrmrd(kspace), []
    with fresh_rig() as rig:

        def reconstruct() -> None:
            jobs.append(rig.client.wait(rig.client.submit(body)))
            rig.client.download(jobs[-1], "result.h5")

        first, later = first_and_later(reconstruct, runs)
        images = sorted(rig.client.images(jobs[0]), key=lambda image: int(image.header["slice"]))
    return np.stack([image.pixels[0] for image in images]), first, later


def psnr(images: Array, reference: Array) -> float:
    return float(10 * np.log10(reference.max() ** 2 / np.mean((images - reference) ** 2.0)))


def compare(rig: Rig, full: Array, mask: str | None, arguments: argparse.Namespace) -> list[Cell]:
    kspace = full
    if mask:
        sample = hssrecon.KSpace(full[0], "czyx")
        kept = rig.client.reconstruct(sample, view="mask", method="zero-filled", undersample=mask)
        kspace = full * (kept > 0)
    ours, first, later = run_daemon(kspace, arguments.runs)
    theirs, bart_seconds = run_bart(kspace, arguments.weight, rig.folder)
    figures: list[Cell] = [first, later, bart_seconds, bart_seconds / later]
    if not mask:
        return [*figures, None, None]
    reference = cases.root_sum_of_squares(full)
    return [*figures, psnr(ours, reference), psnr(theirs, reference)]


def run(arguments: argparse.Namespace) -> None:
    if not shutil.which("bart"):
        sys.exit("BART is not installed; Debian's package is bart")
    if arguments.folder and not arguments.folder.is_dir():
        sys.exit(f"{arguments.folder} is not a folder")
    table = Table(COLUMNS, arguments.csv)
    with fresh_rig() as rig:
        for name, kspace, mask in load_cases(rig, arguments):
            slices, coils, z, y, x = kspace.shape
            try:
                figures = compare(rig, kspace, mask, arguments)
            except (hssrecon.JobError, subprocess.CalledProcessError) as error:
                print(f"skipped {name}: {error}", file=sys.stderr)
            else:
                table.add(name, str(Size(x, y, z, coils, slices)), mask or "its own", *figures)
