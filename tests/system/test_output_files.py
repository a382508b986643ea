"""Every format holds the same images in the same place, as other programs read it."""

import ctypes
import ctypes.util
import gzip
import io
import subprocess
import tarfile

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.io import imread

import scans

OBLIQUE = Rotation.from_euler("xyz", (25, -110, 40), degrees=True).as_matrix()
CENTRE, VOXEL_MM = np.array([12.0, -30.0, 55.0]), (2.0, 3.0, 4.0)
INTERLEAVED = np.array([3, 1, 4, 2, 0])
DETAILS = {
    "subjectInformation": {
        "patientName": "Müller^Zoë",
        "patientID": "PID-0042",
        "patientBirthdate": "1970-01-31",
        "patientGender": "F",
        "patientWeight_kg": 61.5,
    },
    "studyInformation": {
        "studyDate": "2026-03-14",
        "studyTime": "08:30:05.25",
        "accessionNumber": 123456,
        "studyDescription": "Head & neck",
        "bodyPartExamined": "Head",
        "studyInstanceUID": "1.2.826.0.1.3680043.2.1125.1",
    },
    "sequenceParameters": {"TR": 500, "TE": [4.5, 9], "flipAngle_deg": 15},
}


class Result:
    def __init__(self, daemon, scan, **options):
        self.daemon, self.scan = daemon, scan
        self.path = f"/v1/jobs/{daemon.run(scan.stream(), **options)['id']}/"
        self.images = scans.read_images(self.get("result.mrd"))

    def get(self, name):
        return self.daemon.get(self.path + name)

    def refusal(self, name):
        reply = self.daemon.request("GET", self.path + name)
        return reply.status, reply.json()["detail"]

    def png(self, name):
        return imread(io.BytesIO(self.get(name)))

    def nifti(self, query=""):
        return nibabel.Nifti1Image.from_bytes(gzip.decompress(self.get("result.nii.gz" + query)))

    def dicom_files(self, query=""):
        with tarfile.open(fileobj=io.BytesIO(self.get("result.dicom.tar" + query))) as tar:
            return [tar.extractfile(member).read() for member in tar]

    def dicoms(self, query=""):
        return [pydicom.dcmread(io.BytesIO(file)) for file in self.dicom_files(query)]


def stack_of(order=INTERLEAVED, directions=OBLIQUE, **settings):
    positions = CENTRE + np.outer(5.0 * order, directions[2])
    return scans.make(
        (32, 24),
        2,
        slices=len(order),
        voxel_mm=VOXEL_MM,
        directions=directions,
        positions=positions,
        **settings,
    )


@pytest.fixture(scope="module")
def stack(daemon):
    scan = stack_of(contrasts=2)
    scan.header.update(DETAILS)
    return Result(daemon, scan, complex="true", kspace="true")


@pytest.fixture(scope="module")
def volume(daemon):
    left_handed = OBLIQUE * [[1], [1], [-1]]
    return Result(
        daemon,
        scans.make((16, 13, 7), 2, voxel_mm=VOXEL_MM, directions=left_handed, positions=[CENTRE]),
    )


def magnitudes_of(dicom):
    return dicom.pixel_array * dicom.RealWorldValueMappingSequence[0].RealWorldValueSlope


def voxels(values, origin, steps):
    """Rows of (left, back, head, value), from values [z, y, x] and steps along x, y and z."""
    indices = np.indices(values.shape).reshape(3, -1)[::-1].T
    return np.column_stack([origin + indices @ steps, values.ravel()])


def centred_voxels(values, head, voxel_mm):
    steps = (
        np.array([head[name] for name in ("read_dir", "phase_dir", "slice_dir")])
        * np.c_[list(voxel_mm)]
    )
    return voxels(values, head["position"] - (np.array(values.shape[::-1]) // 2) @ steps, steps)


def dicom_voxels(dicom):
    steps = np.reshape(dicom.ImageOrientationPatient, (2, 3)) * np.c_[dicom.PixelSpacing[::-1]]
    return voxels(
        magnitudes_of(dicom)[None],
        np.array(dicom.ImagePositionPatient),
        np.vstack([steps, np.zeros(3)]),
    )


def assert_same_voxels(found, expected, tolerance):
    found, expected = np.vstack(found), np.vstack(expected)
    distances, nearest = KDTree(expected[:, :3]).query(found[:, :3])
    assert len(set(nearest)) == len(found) == len(expected) and distances.max() < 0.01
    assert abs(found[:, 3] - expected[nearest, 3]).max() < tolerance * expected[:, 3].max()


@pytest.mark.parametrize("name", ["stack", "volume"])
def test_the_phantom_lies_in_one_place_in_every_format(request, name):
    result = request.getfixturevalue(name)
    scan, nifti, dicoms = result.scan, result.nifti(), result.dicoms()
    lps = np.diag([-1, -1, 1]) @ nifti.affine[:3]
    assert nifti.header["qform_code"] == 1 and np.allclose(
        nifti.get_qform(), nifti.get_sform(), atol=1e-3
    )
    for contrast in {counters["contrast"] for counters in scan.counters}:
        lines = {readout["slice"]: readout for readout in scan.readouts}
        truth = [
            centred_voxels(values, lines[counters["slice"]], VOXEL_MM)
            for values, counters in zip(scan.truth, scan.counters)
            if counters["contrast"] == contrast
        ]
        mrd = [
            centred_voxels(
                image.data[0], image.head, image.head["field_of_view"] / image.head["matrix_size"]
            )
            for image in result.images
            if image.head["contrast"] == contrast
        ]
        values = nifti.get_fdata().reshape(*nifti.shape[:3], -1)[..., contrast].T
        assert_same_voxels(mrd, truth, 0.02)
        assert_same_voxels([voxels(values, lps[:, 3], lps[:, :3].T)], mrd, 1e-7)
        assert_same_voxels(
            [dicom_voxels(dicom) for dicom in dicoms if dicom.EchoNumbers == contrast + 1],
            mrd,
            1e-4,
        )


@pytest.mark.parametrize("seed", range(6))
def test_the_quaternion_agrees_at_any_orientation(daemon, seed):
    directions = np.eye(3) if seed == 0 else Rotation.random(random_state=seed).as_matrix()
    nifti = Result(daemon, stack_of(np.arange(2), directions)).nifti()
    assert np.allclose(nifti.get_qform(), nifti.get_sform(), atol=1e-2)


def test_a_scan_without_geometry_is_an_axial_stack(daemon):
    result = Result(daemon, stack_of(np.arange(3), np.zeros((3, 3))))
    assert np.allclose(result.nifti().affine[:3, :3], np.diag([-2, -3, 4]))
    assert result.dicoms()[0].ImageOrientationPatient == [1, 0, 0, 0, 1, 0]


def test_uneven_slices_are_no_nifti_volume(daemon):
    result = Result(daemon, stack_of(np.array([0, 1, 3])))
    status, message = result.refusal("result.nii.gz")
    assert status == 422 and "not evenly spaced" in message and len(result.dicoms()) == 3


def dciodvfy_errors(file, folder):
    (folder / "image.dcm").write_bytes(file)
    report = subprocess.run(
        ["dciodvfy", folder / "image.dcm"], capture_output=True, errors="replace"
    ).stderr
    assert "MRImage" in report
    return [line for line in report.splitlines() if "Error" in line]


def test_dicom_carries_the_details(stack, volume, tmp_path):
    dicoms = stack.dicoms()
    first, last = dicoms[0], dicoms[-1]
    assert (first.PatientName, first.PatientID, first.PatientSex) == ("Müller^Zoë", "PID-0042", "F")
    assert (first.PatientBirthDate, first.StudyDate, first.StudyTime) == (
        "19700131",
        "20260314",
        "083005",
    )
    assert (first.AccessionNumber, first.StudyDescription, first.PatientWeight) == (
        "123456",
        "Head & neck",
        61.5,
    )
    assert (first.EchoTime, last.EchoTime, last.RepetitionTime, last.FlipAngle) == (4.5, 9, 500, 15)
    assert first.BodyPartExamined == "HEAD"
    assert first.StudyInstanceUID == DETAILS["studyInformation"]["studyInstanceUID"]
    assert [dicom.InstanceNumber for dicom in dicoms] == list(range(1, 11))
    assert np.allclose(np.diff([dicom.SliceLocation for dicom in dicoms[:5]]), 5, atol=1e-3)
    for file in (
        stack.dicom_files()[0],
        stack.dicom_files("?view=zero-filled")[0],
        volume.dicom_files()[-1],
    ):
        assert not dciodvfy_errors(file, tmp_path)


def test_dicom_uids_are_stable_and_distinct(stack, volume):
    assert stack.dicom_files() == stack.dicom_files()
    dicoms = stack.dicoms() + stack.dicoms("?view=zero-filled") + volume.dicoms()
    assert len({dicom.SOPInstanceUID for dicom in dicoms}) == len(dicoms)
    assert len({dicom.SeriesInstanceUID for dicom in dicoms}) == 3


def test_dicom_stays_valid_whatever_the_header_says(daemon, tmp_path):
    scan = scans.make((16, 12), 1)
    junk = "a\\b\nc^^^^^^====" + "é" * 80
    for group, details in DETAILS.items():
        scan.header[group] = dict.fromkeys(details, junk)
    scan.header["studyInformation"].update(
        studyDate="2026-13-45", studyInstanceUID="1.02.3", studyID=junk
    )
    scan.header["measurementInformation"].update(
        patientPosition=junk, protocolName=junk, frameOfReferenceUID=junk
    )
    scan.header["acquisitionSystemInformation"].update(
        stationName=junk, systemFieldStrength_T=1e300
    )
    result = Result(daemon, scan)
    assert not dciodvfy_errors(result.dicom_files()[0], tmp_path)
    dicom = result.dicoms()[0]
    assert dicom.StudyDescription.startswith("a/b c") and dicom.StudyDescription.endswith("é")
    assert dicom.PatientID == "" and dicom.StudyInstanceUID.startswith("2.25.")


@pytest.mark.parametrize("scale", [1e-15, 1e12])
def test_integer_formats_keep_their_contrast_at_any_scale(daemon, scale):
    scan = scans.make((32, 24), 2)
    for readout in scan.readouts:
        readout.data *= np.float32(scale)
    result = Result(daemon, scan)
    dicom = result.dicoms()[0]
    assert (
        dicom.pixel_array.max() == 32767
        and scans.error(magnitudes_of(dicom), scan.truth * scale) < 0.02
    )
    assert scans.error(result.png("images/0.png"), scan.truth, fit_scale=True) < 0.02


def test_json_is_exact(stack, volume):
    listing = stack.get("images")
    assert {"magnitude", "complex", "kspace"} <= set(listing["views"]) and len(
        listing["images"]
    ) == 10
    image, stored = stack.get("images/7"), stack.images[7]
    assert listing["images"][7].items() <= image.items() and image["attributes"] == stored.meta
    assert image["size"] == [32, 24, 1]
    assert all(image[name] == stored.head[name] for name in scans.IMAGE_COUNTERS)
    assert np.array_equal(np.float32(image["position"]), stored.head["position"])
    assert np.array_equal(np.float32(image["pixels"]), stored.data.ravel())
    assert np.array_equal(
        np.float32(volume.get("images/0?z=5")["pixels"]), volume.images[0].data[0, 5].ravel()
    )
    kspace = scans.read_images(stack.get("result.mrd?view=kspace"))[7].data
    assert np.array_equal(
        np.float32(stack.get("images/7?view=kspace")["pixels"]).view("c8"), kspace.ravel()
    )


def test_png_shows_the_plane_and_window_asked_for(volume):
    values = volume.images[0].data[0]
    assert np.array_equal(volume.png("images/0.png"), volume.png("images/0.png?z=3"))
    expected = np.clip((values[5] - 0.1) / 0.2, 0, 1) * 255
    assert abs(volume.png("images/0.png?z=5&window=0.2&level=0.2") - expected).max() < 0.51


def test_png_of_an_image_one_pixel_wide_is_the_plane_it_spans(daemon):
    result = Result(daemon, scans.make((1, 20, 12), 2))
    picture = result.png("images/0.png")
    assert (
        picture.shape == (12, 20)
        and scans.error(picture, result.images[0].data, fit_scale=True) < 0.01
    )


@pytest.mark.parametrize(
    "name, status",
    [("images/10", 404), ("images/0.png?z=1", 400), ("result.h5?view=error", 404)]
    + [("result.nii.gz?view=kspace", 422), ("result.dicom.tar?view=complex", 422)],
)
def test_what_cannot_be_given_is_refused(stack, name, status):
    assert stack.refusal(name)[0] == status


def test_hdf5_holds_the_requested_views(stack):
    with h5py.File(io.BytesIO(stack.get("result.h5"))) as file:
        assert set(file["dataset"]) == {"xml", "image_0", "complex_0", "kspace_0"}
        assert (
            file["dataset/xml"][0] == stack.scan.xml()
            and file["dataset/image_0/data"].dtype == "f4"
        )
        for group, view in (
            ("image_0", "magnitude"),
            ("complex_0", "complex"),
            ("kspace_0", "kspace"),
        ):
            images = scans.read_images(stack.get(f"result.mrd?view={view}"))
            assert file[f"dataset/{group}/header"][:].tobytes() == b"".join(
                image.head.tobytes() for image in images
            )
            assert file[f"dataset/{group}/data"][:].tobytes() == b"".join(
                image.data.tobytes() for image in images
            )
    assert stack.nifti("?view=complex").get_data_dtype() == "c8"


def test_hdf5_holds_a_utf16_header_as_utf8(daemon):
    scan = scans.make((16, 12), 1)
    job = daemon.run(scan.stream(scan.xml().decode().encode("utf-16")))
    with h5py.File(io.BytesIO(daemon.get(f"/v1/jobs/{job['id']}/result.h5"))) as file:
        assert (
            file["dataset/xml"][0]
            .replace(b"\n", b"")
            .endswith(scan.xml().replace(b"\n", b"")[-900:])
        )


def test_each_encoding_space_is_a_series(daemon):
    scan, second = scans.make((16, 12), 2), scans.make((20, 16), 2)
    scan.header["encoding"] += second.header["encoding"]
    scan.readouts += [readout.copy(encoding_space_ref=1) for readout in second.readouts]
    result = Result(daemon, scan)
    with h5py.File(io.BytesIO(result.get("result.h5"))) as file:
        assert scans.error(file["dataset/image_0/data"][:], scan.truth) < 0.02
        assert scans.error(file["dataset/image_1/data"][:], second.truth) < 0.02
    assert [(dicom.SeriesNumber, dicom.Rows) for dicom in result.dicoms()] == [(1, 12), (2, 16)]
    assert "differ in size" in result.refusal("result.nii.gz")[1]


class Image(ctypes.Structure):
    _pack_ = 2
    _fields_ = [
        ("head", ctypes.c_uint8 * 198),
        ("meta", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
    ]


def test_libismrmrd_reads_the_result(stack, tmp_path):
    path = tmp_path / "result.h5"
    path.write_bytes(stack.get("result.h5"))
    library = ctypes.CDLL(ctypes.util.find_library("ismrmrd"))
    dataset, image = ctypes.create_string_buffer(256), Image()
    assert library.ismrmrd_init_dataset(dataset, bytes(path), b"dataset") == 0
    assert library.ismrmrd_open_dataset(dataset, False) == 0
    assert library.ismrmrd_get_number_of_images(dataset, b"image_0") == 10
    assert library.ismrmrd_read_image(dataset, b"image_0", 7, ctypes.byref(image)) == 0
    assert library.ismrmrd_close_dataset(dataset) == 0
    stored = stack.images[7]
    assert bytes(image.head) == stored.head.tobytes() and b"DataRole" in image.meta
    assert ctypes.string_at(image.data, stored.data.nbytes) == stored.data.tobytes()
