"""Simulated k-space, and any k-space in each input format. Arrays are [slice, coil, z, y, x]."""

import io
import struct
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import h5py
import numpy as np
import scans
from numpy.typing import NDArray
from scipy import fft, ndimage

import hssrecon

Array: TypeAlias = NDArray[Any]

SPACE = (-3, -2, -1)
NOISE = 0.01  # of the brightest tissue


class Size(NamedTuple):
    x: int
    y: int
    z: int
    coils: int
    slices: int = 1

    @classmethod
    def parse(cls, text: str) -> "Size":
        """From XxYxZxCOILS or XxYxZxCOILSxSLICES."""
        return cls(*map(int, text.split("x")))

    def __str__(self) -> str:
        return "x".join(map(str, self if self.slices > 1 else self[:-1]))


def _anatomy(grid: list[Array], random: np.random.Generator) -> Array:
    """A rim around folds of three tissues: as many edges as a brain has, unlike ellipses."""
    radius = np.sqrt(sum((axis / 0.85) ** 2 for axis in grid))
    blur = [max(length / 80, 1) if length > 1 else 0 for length in radius.shape]
    folds = ndimage.gaussian_filter(random.standard_normal(radius.shape, np.float32), blur)
    tissue = np.choose(np.digitize(folds / folds.std(), (-1, 0)), (0.15, 0.5, 0.7))
    image = np.select((radius < 0.88, radius < 0.93, radius < 1), (tissue, 0.05, 1))
    return np.asarray(ndimage.gaussian_filter(image, 0.7) * np.exp(0.5j * radius**2), np.complex64)


def simulate(size: Size) -> Array:
    """Fully sampled, under a ring of coils."""
    random, shape = np.random.default_rng(0), (size.z, size.y, size.x)
    grid = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype="f4") * (n > 1) for n in shape), indexing="ij", sparse=True
    )
    ring = sorted(grid, key=lambda axis: axis.size > 1)  # the coils circle the last two
    kspace = np.empty((size.slices, size.coils, *shape), np.complex64)
    for plane in kspace:
        image = _anatomy(grid, random)
        for coil in range(size.coils):
            seen = (image * scans.sensitivity(ring, coil, size.coils)).astype(np.complex64)
            plane[coil] = scans.centred(fft.fftn, seen, SPACE) + NOISE * scans.white(random, shape)
    return kspace


def root_sum_of_squares(kspace: Array) -> Array:
    return np.asarray(np.linalg.norm(scans.centred(fft.ifftn, kspace, SPACE), axis=1))


def to_mrd(kspace: Array) -> bytes:
    return hssrecon.KSpace(kspace, "sczyx").to_mrd()


def to_ismrmrd(kspace: Array) -> bytes:
    stream = to_mrd(kspace)
    start = 6 + struct.unpack_from("<I", stream, 2)[0]
    samples = ("data", "<c8", (kspace.shape[1], kspace.shape[-1]))
    layout: list[Any] = [("id", "<u2"), ("head", scans.ACQUISITION_HEADER), samples]
    messages = np.frombuffer(stream[start : -len(scans.CLOSE)], layout)
    readouts = [scans.Readout(message["data"], message["head"]) for message in messages]
    return bytes(scans.Scan({}, readouts, None, []).hdf5(xml=stream[6:start]))


def to_fastmri(kspace: Array) -> bytes:
    """Of a 2D scan."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["kspace"] = kspace[:, :, 0].swapaxes(-2, -1)
    return buffer.getvalue()


def write_cfl(path: Path, kspace: Array) -> None:
    slices, coils, z, y, x = kspace.shape
    dimensions = " ".join(map(str, (x, y, z, coils, *[1] * 9, slices)))
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{dimensions}\n")
    kspace.astype(np.complex64).tofile(path.with_suffix(".cfl"))
