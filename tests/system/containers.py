"""HDF5 files as other programs write them."""

import io

import h5py
import numpy as np
from scipy import fft

import scans

FLOATS = h5py.vlen_dtype("f4")


def hdf5(fill, body=b"", **settings):
    """The bytes of a new file, or of `body`, after `fill` has worked on it."""
    buffer = io.BytesIO(body)
    with h5py.File(buffer, "r+" if body else "w", **settings) as file:
        fill(file)
    return buffer.getvalue()


def replaced(body, name, **dataset):
    def fill(file):
        del file[name]
        if dataset:
            file.create_dataset(name, **dataset)

    return hdf5(fill, body)


def table(scan, head=scans.ACQUISITION_HEADER, floats=FLOATS, order=("head", "traj", "data")):
    """The acquisitions, under a compound type of the caller's choice."""
    members = {"head": head, "traj": floats, "data": floats}
    rows = np.zeros(len(scan.readouts), np.dtype([(name, members[name]) for name in order]))
    heads, element = np.array([readout.head for readout in scan.readouts]), h5py.check_vlen_dtype(
        floats
    )
    for name in head.names:
        rows["head"][name] = heads[name]
    for number, readout in enumerate(scan.readouts):
        rows["traj"][number] = readout.trajectory.ravel().astype(element)
        rows["data"][number] = readout.data.view("f4").ravel().astype(element)
    return rows


def ismrmrd(scan, rows=None, file=None, **storage):
    def fill(output):
        output.create_dataset("dataset/xml", data=[scan.xml()], dtype=h5py.string_dtype("ascii"))
        output.create_dataset("dataset/data", data=table(scan) if rows is None else rows, **storage)

    return hdf5(fill, **(file or {}))


def kspace_of(scan):
    """A 2D scan as fastMRI's [slice, coil, readout, phase]."""
    coils, samples = scan.readouts[0].data.shape
    lines = scan.encoding["encodedSpace"]["matrixSize"]["y"]
    kspace = np.zeros((len(scan.truth), coils, samples, lines), "c8")
    for readout in scan.readouts:
        kspace[readout["slice"], ..., readout["kspace_encode_step_1"]] = readout.data
    return kspace


def fastmri(kspace, storage=None, **others):
    def fill(file):
        file.create_dataset("kspace", data=kspace, **(storage or {}))
        file.update(others)

    return hdf5(fill)


def zero_filled(kspace):
    """[slice, y, x] from fastMRI's k-space."""
    return np.linalg.norm(scans.centred(fft.ifftn, kspace, (2, 3)), axis=1).swapaxes(1, 2)
