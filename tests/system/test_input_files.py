"""One scan gives one image, whichever program wrote the file."""

import h5py
import numpy as np
import pytest

import containers
import scans

SCAN = scans.make((32, 24), 3, slices=2, oversampling=(2, 1, 1))
KSPACE = containers.kspace_of(SCAN)
HEAD = scans.ACQUISITION_HEADER


def results(daemon, body, view="magnitude", **options):
    job = daemon.run(body, **options)
    return scans.read_images(daemon.get(f"/v1/jobs/{job['id']}/result.mrd?view={view}"))


def pixels(daemon, body, **options):
    return np.array([image.data[0, 0] for image in results(daemon, body, **options)])


def with_head(fields):
    return containers.ismrmrd(SCAN, containers.table(SCAN, np.dtype(fields)))


def padded(head):
    formats, offsets = zip(*head.fields.values())
    offsets = [offset + 6 * number for number, offset in enumerate(offsets)]
    return {"names": head.names, "formats": formats, "offsets": offsets, "itemsize": 512}


def behind_user_block():
    return containers.ismrmrd(SCAN, file={"userblock_size": 1024})


def appended_one_by_one():
    """As libismrmrd does. Going backwards, it also leaves the heap out of order."""
    rows = containers.table(SCAN)

    def fill(file):
        del file["dataset/data"]
        data = file.create_dataset(
            "dataset/data", rows.shape, rows.dtype, chunks=(1,), maxshape=(None,)
        )
        for number in reversed(range(len(rows))):
            data[number : number + 1] = rows[number : number + 1]

    return containers.hdf5(fill, SCAN.hdf5())


def with_trajectory():
    readouts = [readout.copy(trajectory_dimensions=2) for readout in SCAN.readouts]
    for readout in readouts:
        readout.trajectory = np.ones(2 * readout["number_of_samples"], "f4")
    return scans.Scan(SCAN.header, readouts, SCAN.truth, SCAN.counters).hdf5()


LAYOUTS = {
    "plain": SCAN.hdf5,
    "another group": lambda: SCAN.hdf5("2026/scan 7"),
    "root group": lambda: SCAN.hdf5(""),
    "user block": behind_user_block,
    "user block put in front": lambda: b"#" * 512 + SCAN.hdf5(),
    "latest format": lambda: containers.ismrmrd(SCAN, file={"libver": "latest"}, maxshape=(None,)),
    "compressed": lambda: containers.ismrmrd(SCAN, compression="gzip", shuffle=True),
    "one by one": appended_one_by_one,
    "trajectory": with_trajectory,
    "padded": lambda: with_head(padded(HEAD)),
    "big-endian head": lambda: with_head(HEAD.newbyteorder(">")),
    "fields reversed": lambda: with_head(HEAD.descr[::-1]),
    "no user fields": lambda: with_head(HEAD.descr[:-2]),
    "members reversed": lambda: containers.ismrmrd(
        SCAN, containers.table(SCAN, order=("data", "traj", "head"))
    ),
    "doubles": lambda: containers.ismrmrd(
        SCAN, containers.table(SCAN, floats=h5py.vlen_dtype("f8"))
    ),
    "fixed string": lambda: containers.replaced(
        SCAN.hdf5(), "dataset/xml", data=np.bytes_(SCAN.xml() + b"\0\0")
    ),
    "scalar string": lambda: containers.replaced(
        SCAN.hdf5(), "dataset/xml", data=SCAN.xml().decode()
    ),
    "stream with a config": lambda: scans.text_message(2, "<configuration/>") + SCAN.stream(),
    "UTF-16 header": lambda: SCAN.stream(
        SCAN.xml().decode().replace("\n", "\r\n").encode("utf-16")
    ),
    "fastMRI": lambda: containers.fastmri(KSPACE, ismrmrd_header=SCAN.xml()),
    "fastMRI in doubles": lambda: containers.fastmri(
        KSPACE.astype("c16"), ismrmrd_header=SCAN.xml()
    ),
    "fastMRI compressed": lambda: containers.fastmri(
        KSPACE, {"compression": "gzip"}, ismrmrd_header=SCAN.xml()
    ),
}


@pytest.fixture(scope="module")
def expected(daemon):
    images = pixels(daemon, SCAN.stream())
    assert scans.error(images, SCAN.truth) < 0.02
    return images


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_one_image(daemon, expected, layout):
    assert scans.error(pixels(daemon, LAYOUTS[layout]()), expected) < 1e-5


def test_a_group_is_chosen_among_several(daemon, expected):
    def add_second(file):
        file.copy("first", "second")
        del file["first/xml"]

    body = containers.hdf5(add_second, SCAN.hdf5("first"))
    code, message = daemon.refusal(body)
    assert code == "ambiguous" and "/first, /second" in message and "hdf5_group" in message
    assert daemon.refusal(body, hdf5_group="third")[0] == "bad_option"
    assert scans.error(pixels(daemon, body, hdf5_group="/second/"), expected) < 1e-5
    usual = containers.hdf5(lambda file: file.move("second", "dataset"), body)
    assert scans.error(pixels(daemon, usual), expected) < 1e-5


@pytest.mark.parametrize(
    "part", [np.s_[:], np.s_[:, 0], np.s_[0, 0]], ids=["coils", "one coil", "one slice"]
)
def test_fastmri_without_a_header(daemon, part):
    kspace = 1e-5 * KSPACE[part]
    whole = kspace if kspace.ndim == 4 else kspace.reshape(-1, 1, *kspace.shape[-2:])
    assert (
        scans.error(pixels(daemon, containers.fastmri(kspace)), containers.zero_filled(whole))
        < 1e-5
    )


@pytest.mark.parametrize("shape", [(24,), (1, 24), (64, 24), (2, 1, 24), (2, 1, 64, 24)])
@pytest.mark.parametrize("kind", [bool, "f4"])
def test_a_fastmri_mask_says_what_was_acquired(daemon, shape, kind):
    mask = np.random.default_rng(0).random(shape) < 0.7
    mask[..., 8:16] = True
    images = pixels(
        daemon, containers.fastmri(KSPACE, mask=mask.astype(kind)), method="zero-filled"
    )
    assert (
        scans.error(
            images, containers.zero_filled(KSPACE * (mask[:, None] if mask.ndim == 3 else mask))
        )
        < 1e-5
    )


@pytest.mark.parametrize("has_header", [False, True])
def test_fastmri_padding_stays_zero(daemon, has_header):
    """The header's limits count from the first scanned line, not from the array's first column."""
    scan = scans.make((32, 24), 3)
    scan.limits["kspace_encoding_step_1"] = {"minimum": 0, "maximum": 15, "center": 8}
    kspace = containers.kspace_of(scan)
    kspace[..., :4] = kspace[..., 20:] = 0
    body = containers.fastmri(kspace, **({"ismrmrd_header": scan.xml()} if has_header else {}))
    assert scans.error(pixels(daemon, body), containers.zero_filled(kspace)) < 0.02


@pytest.mark.parametrize("points", [False, True], ids=["lines", "points"])
def test_undersampled_fastmri_is_completed(daemon, points):
    scan = scans.make((48, 40), 6)
    mask = (
        np.random.default_rng(1).random((48, 40)) < 0.4
        if points
        else np.tile(np.arange(40) % 2 == 0, (48, 1))
    )
    mask[np.s_[18:30] if points else np.s_[:], 14:26] = True
    kspace = containers.kspace_of(scan) * mask
    error = scans.error(pixels(daemon, containers.fastmri(kspace)), scan.truth)
    assert error < 0.5 * scans.error(containers.zero_filled(kspace), scan.truth)
