"""A bad file gets an error that names the cause, and the daemon carries on."""

import gzip
import io
import os
import signal
import struct
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import containers
import scans
from service import BUILD

SCAN = scans.make((16, 12), 2)
STREAM, HDF5, KSPACE = SCAN.stream(), SCAN.hdf5(), containers.kspace_of(SCAN)
ROW = containers.table(SCAN).dtype


def with_fields(**fields):
    readouts = [*SCAN.readouts[:3], SCAN.readouts[3].copy(**fields), *SCAN.readouts[4:]]
    return scans.Scan(SCAN.header, readouts, SCAN.truth, SCAN.counters)


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("scan.h5", HDF5)
    return buffer.getvalue()


def declaring(count):
    return containers.replaced(HDF5, "dataset/data", shape=(count,), dtype=ROW, chunks=(4,))


def empty_kspace(shape):
    return containers.hdf5(
        lambda file: file.create_dataset("kspace", shape, "c8", chunks=(1, 1, 8, 8))
    )


BAD_FILES = {
    "empty": (b"", "unknown_format", "empty"),
    "one byte": (b"x", "unknown_format", "unknown"),
    "text": (b"not a scan\n" * 100, "unknown_format", "ISMRMRD HDF5"),
    "zeros": (bytes(4096), "unknown_format", "unknown"),
    "gzip": (gzip.compress(HDF5), "unknown_format", "gzip"),
    "zip": (zipped(), "unknown_format", "zip"),
    "DICOM": (bytes(128) + b"DICM" + bytes(64), "unknown_format", "DICOM"),
    "twix": (struct.pack("<IIIIQ", 0, 2, 349, 9273, 10240) + bytes(600), "unknown_format", "twix"),
    "older twix": (
        struct.pack("<II", 753664, 5) + b"Config\0" + bytes(600),
        "unknown_format",
        "twix",
    ),
    "MATLAB": (b"MATLAB 7.3".ljust(512) + containers.fastmri(KSPACE), "unknown_format", "MATLAB"),
    "only XML": (SCAN.xml(), "unknown_format", "XML"),
    "MRD 2": (b"yardl\1\0\0\0" + bytes(64), "unsupported", "version 2"),
    "stream cut in the header": (STREAM[:100], "malformed", "truncated"),
    "stream cut in a head": (STREAM[:-400], "malformed", "truncated"),
    "stream cut in the samples": (STREAM[:-20], "malformed", "truncated"),
    "stream without a header": (SCAN.readouts[0].message(), "malformed", "XML header"),
    "stream with a wrong count": (
        with_fields(number_of_samples=15).stream(),
        "malformed",
        "counts",
    ),
    "stream with a huge header": (struct.pack("<HI", 3, 2**31) + bytes(64), "too_large", "limit"),
    "stream compressed": (with_fields(flags=scans.flag(53)).stream(), "unsupported", "ZFP"),
    "XML cut short": (SCAN.stream(SCAN.xml()[:-30]), "malformed", "XML header is broken"),
    "XML with a DOCTYPE": (
        SCAN.hdf5(xml=SCAN.xml().replace(b"?>", b"?><!DOCTYPE a>")),
        "malformed",
        "DOCTYPE",
    ),
    "HDF5 signature alone": (HDF5[:8], "malformed", "truncated"),
    "HDF5 cut in half": (HDF5[: len(HDF5) // 2], "malformed", "truncated"),
    "HDF5 of something else": (
        containers.hdf5(lambda f: f.update(data=[1])),
        "unknown_format",
        "no raw data",
    ),
    "HDF5 without XML": (containers.replaced(HDF5, "dataset/xml"), "malformed", "no XML header"),
    "HDF5 with two XMLs": (
        containers.replaced(HDF5, "dataset/xml", data=["a", "b"]),
        "malformed",
        "one string",
    ),
    "too few samples": (
        with_fields(number_of_samples=4000).hdf5(),
        "malformed",
        "acquisition 3 contradict",
    ),
    "too many samples": (
        with_fields(active_channels=1).hdf5(),
        "malformed",
        "acquisition 3 contradict",
    ),
    "no trajectory": (with_fields(trajectory_dimensions=2).hdf5(), "malformed", "trajectory"),
    "too many channels": (with_fields(active_channels=2000).hdf5(), "too_large", "channels"),
    "HDF5 bit-packed": (with_fields(flags=scans.flag(54)).hdf5(), "unsupported", "bit-packing"),
    "four billion acquisitions": (declaring(4 * 10**9), "malformed", "4000000000 acquisitions"),
    "unwritten acquisitions": (declaring(5), "malformed", "never written"),
    "unknown filter": (containers.fastmri(KSPACE, {"compression": "lzf"}), "unsupported", "lzf"),
    "real kspace": (containers.fastmri(KSPACE.real), "unsupported", "not complex"),
    "kspace of five axes": (containers.fastmri(KSPACE[None]), "unsupported", "5 dimensions"),
    "huge kspace": (empty_kspace((9, 1024, 60000, 60000)), "too_large", "limit"),
    "unwritten kspace": (empty_kspace((60000, 16, 640, 320)), "malformed", "declares"),
    "mask of another size": (containers.fastmri(KSPACE, mask=np.ones(5)), "malformed", "'mask'"),
    "header of another size": (
        containers.fastmri(KSPACE[..., 1:], ismrmrd_header=SCAN.xml()),
        "malformed",
        "16 x 11",
    ),
    "NaN in kspace": (containers.fastmri(KSPACE * np.nan), "malformed", "NaN"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_the_cause_is_named(daemon, name):
    body, expected_code, words = BAD_FILES[name]
    code, message = daemon.refusal(body)
    assert code == expected_code and words in message, message
    assert scans.PATIENT not in message


def link_data(file, other):
    del file["dataset/data"]
    file["dataset/data"] = h5py.ExternalLink(other, "dataset/data")


def link_group_by_way_of_a_soft_link(file, other):
    del file["dataset"]
    file["dataset"], file["outside"] = h5py.SoftLink("/outside/dataset"), h5py.ExternalLink(
        other, "/"
    )


def store_outside(file, other):
    del file["dataset/xml"]
    file.create_dataset("dataset/xml", (1,), "S64", external=[(other, 0, 64)])


def map_virtually(file, other):
    del file["dataset"]
    layout = h5py.VirtualLayout(KSPACE.shape, KSPACE.dtype)
    layout[:] = h5py.VirtualSource(other, "elsewhere", KSPACE.shape)
    file.create_virtual_dataset("kspace", layout)


@pytest.mark.parametrize(
    "point, words",
    [
        (link_data, "external link"),
        (link_group_by_way_of_a_soft_link, "external link"),
        (store_outside, "external storage"),
        (map_virtually, "virtual dataset"),
    ],
)
def test_a_file_that_points_at_another_is_refused(daemon, tmp_path, point, words):
    other = tmp_path / "other.h5"
    other.write_bytes(containers.hdf5(lambda file: file.update(elsewhere=KSPACE), HDF5))
    code, message = daemon.refusal(containers.hdf5(lambda file: point(file, str(other)), HDF5))
    assert code == "unsupported" and words in message


def test_damaged_samples_are_found(daemon):
    samples = HDF5.index(SCAN.readouts[5].data.tobytes())
    for size in (0, 2**40):
        code, message = daemon.refusal(
            HDF5[: samples - 8] + struct.pack("<Q", size) + HDF5[samples:]
        )
        assert code == "malformed" and "acquisition 5 is damaged" in message


def test_the_helper_is_confined_and_dies_with_its_parent(tmp_path):
    """Its output is a pipe that nobody reads, so it stays to be looked at."""
    scan = tmp_path / "scan.h5"
    scan.write_bytes(scans.make((128, 128), 2).hdf5())
    command = '"$0" $$ read "" 3<"$1" & echo $! >&2; wait'
    with subprocess.Popen(
        ["sh", "-c", command, BUILD / "hssrecon-h5", scan], stdout=-1, stderr=-1
    ) as parent:
        helper = Path("/proc", parent.stderr.readline().decode().strip())
        parent.stdout.read(1)
        status, limits = ((helper / name).read_text().split() for name in ("status", "limits"))
        os.kill(parent.pid, signal.SIGKILL)
        assert parent.stderr.read() == b""
    assert [status[status.index(name) + 1] for name in ("NoNewPrivs:", "Seccomp:")] == ["1", "2"]
    assert [limits[limits.index(name) + skip] for name, skip in (("cpu", 2), ("core", 3))] == [
        "10",
        "0",
    ]


@pytest.mark.soak
def test_random_damage_never_harms_the_daemon(daemon):
    random = np.random.default_rng(0)
    for body in [HDF5, containers.fastmri(KSPACE, {"compression": "gzip"}, mask=np.ones(12))] * 500:
        damaged = np.frombuffer(body, "u1").copy()
        damaged[random.integers(8, len(body), 6)] = random.integers(256, size=6)
        job = daemon.wait(daemon.submit(damaged.tobytes(), method="zero-filled"))
        assert job["state"] == "done" or job["error"]["code"] not in (
            "internal",
            "io",
            "crashed",
        ), job["error"]


def test_a_good_file_still_runs(daemon):
    assert daemon.run(HDF5)["progress"]["images_done"] == 1
