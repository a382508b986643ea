"""`hssrecon run` and `phantom`, BART input, and the command line itself."""

import json
import os
import pty
import signal
import tarfile

import h5py
import nibabel
import numpy as np
import pytest
import scans
from client_helpers import ENDLESS_FLAGS, Program, phantom_kspace
from PIL import Image
from service import until

SCAN = scans.make(slices=2, acceleration=2)
QUICK = "--method=zero-filled"


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "scan.mrd").write_bytes(SCAN.stream())
    return Program(tmp_path, tmp_path.parent / "cache")


def pixels(path):
    return np.array([image.data[0] for image in scans.read_images(path.read_bytes())])


def test_run_writes_each_format_by_its_suffix(cli, tmp_path):
    (tmp_path / "scan.h5").write_bytes(SCAN.hdf5())
    suffixes = ("mrd", "h5", "png", "json", "nii.gz", "dicom.tar")
    done = cli("run", "scan.h5", "--image=1", *(f"-oout.{suffix}" for suffix in suffixes))
    images = pixels(tmp_path / "out.mrd")
    assert scans.error(images, SCAN.truth) < 0.05
    with h5py.File(tmp_path / "out.h5") as file:
        assert np.array_equal(file["dataset/image_0/data"][:, 0], images)
    second = json.loads((tmp_path / "out.json").read_text())["pixels"]
    assert np.allclose(second, images[1].ravel())
    assert Image.open(tmp_path / "out.png").size == (48, 40)
    assert nibabel.load(tmp_path / "out.nii.gz").shape == (48, 40, 2)
    with tarfile.open(tmp_path / "out.dicom.tar") as archive:
        assert sum(member.isfile() for member in archive) == 2
    assert "out.png with image 1; --image chooses from 0 to 1" in done.stderr


def test_run_keeps_the_plans_that_it_measures(cli):
    cli("run", "-", "-o", "long.mrd", stdin=scans.make(size=(1280, 8), coils=1).stream())
    assert "fftw" in (cli.cache / "hssrecon/wisdom").read_text()


def test_run_gives_the_daemons_image(cli, daemon, tmp_path):
    cli("run", "-", "-o", "here.mrd", stdin=SCAN.stream())
    cli("submit", "scan.mrd", "-o", "there.mrd", "--url", daemon.url)
    assert scans.error(pixels(tmp_path / "here.mrd"), pixels(tmp_path / "there.mrd")) < 1e-3


def test_the_phantom_is_undersampled_and_reconstructs(cli, tmp_path):
    cli("phantom", "--size=96", "--coils=8", "--acceleration=3", "-o", "thin.mrd")
    cli("phantom", "--size=96", "--coils=8", "--acceleration=1", "-o", "full.mrd")
    report = cli.json("run", "thin.mrd", "-o", "ours.mrd")
    cli("run", "full.mrd", "-o", "truth.mrd")
    assert report["scan"]["acceleration"] == 2 and report["images"] == 1
    assert scans.error(pixels(tmp_path / "ours.mrd"), pixels(tmp_path / "truth.mrd")) < 0.05


def test_run_takes_noise_from_an_earlier_measurement(cli, tmp_path):
    earlier, later = scans.make(noise_lines=2), scans.make()
    del earlier.readouts[2:]
    later.header["measurementInformation"] |= {
        "measurementID": "45407_1_2_101",
        "measurementDependency": {"dependencyType": "Noise", "measurementID": "45407_1_2_100"},
    }
    (tmp_path / "noise.h5").write_bytes(earlier.hdf5())
    command = ("run", "-", "-o", "out.mrd", "--noise")
    assert cli.json(*command, "noise.h5", stdin=later.stream())["noise"]["source"] == "dependency"
    assert "no noise scan" in cli(*command, "scan.mrd", status=3).stderr


def test_a_refused_scan_keeps_the_earlier_output(cli, tmp_path):
    (tmp_path / "cut.mrd").write_bytes(SCAN.stream()[:-1000])
    (tmp_path / "out.png").write_text("earlier")
    report = cli.json("run", "cut.mrd", "-o", "out.png", status=3)
    assert report["error"]["code"] == "malformed" and "truncated" in report["error"]["message"]
    assert (tmp_path / "out.png").read_text() == "earlier"


def test_one_failed_output_does_not_cost_the_others(cli, tmp_path):
    cli("run", "scan.mrd", QUICK, "--image=2", "-o", "out.png", "-o", "out.mrd", status=6)
    assert not (tmp_path / "out.png").exists() and len(pixels(tmp_path / "out.mrd")) == 2


def test_a_view_turns_on_the_option_that_makes_it(cli, tmp_path):
    cli("run", "scan.mrd", QUICK, "--view=kspace", "-o", "out.mrd")
    assert scans.read_images((tmp_path / "out.mrd").read_bytes())[0].data.shape == (6, 1, 40, 48)


def test_a_private_output_stays_private(cli, tmp_path):
    (tmp_path / "out.png").touch(0o600)
    cli("run", "scan.mrd", QUICK, "-o", "out.png")
    assert (tmp_path / "out.png").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["scan.mrd", "./scan.mrd", "link.mrd"])
def test_the_scan_is_never_overwritten(cli, tmp_path, name):
    (tmp_path / "link.mrd").symlink_to("scan.mrd")
    assert "would destroy the scan" in cli("run", "scan.mrd", "-o", name, status=2).stderr
    assert (tmp_path / "scan.mrd").read_bytes() == SCAN.stream()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(cli, tmp_path, number):
    process = cli.start("run", "scan.mrd", *ENDLESS_FLAGS, "-o", "out.png")
    assert b"%" in process.stderr.readline()
    process.send_signal(number)
    cli.finish(process, -number)
    assert not (tmp_path / "out.png").exists()


def test_a_terminal_gets_a_bar(cli):
    screen, terminal = pty.openpty()
    process = cli.start("run", "scan.mrd", QUICK, "-o", "out.mrd", stderr=terminal)
    shown = bytearray()
    until(lambda: shown.extend(os.read(screen, 4096)) or b"Wrote" in shown)
    assert process.communicate() == (b"", None) and process.returncode == 0
    os.close(screen), os.close(terminal)
    assert shown.startswith(b"\r\x1b[K[") and b"\r\x1b[KWrote out.mrd" in shown


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("", 2, "name a command"),
        ("frobnicate", 2, "unknown command 'frobnicate'"),
        ("run scan.mrd", 2, "usage: hssrecon run FILE -o OUT"),
        ("run scan.mrd -o", 2, "-o needs a value"),
        ("run scan.mrd -o out.jpg", 2, ".nii.gz"),
        ("run scan.mrd -o out.png --metod fast", 2, "unknown option --metod"),
        ("run scan.mrd -o out.png --method best", 2, "zero-filled"),
        ("run scan.mrd -o out.png --workers -1", 2, "--workers takes a whole number"),
        ("run scan.mrd -o out.png --url localhost", 2, "run takes no --url"),
        ("run scan.mrd -o out.png --view side", 2, "view"),
        ("phantom -o out.mrd --method fast", 2, "phantom takes no --method"),
        ("run scan.mrd -o out.png --view error", 2, "--view error needs --undersample"),
        ("phantom -o out.h5", 2, ".mrd"),
        ("run scan.mrd -o absent/out.png", 6, "cannot write absent/out.png"),
        ("run absent.h5 -o out.png", 6, "absent.h5"),
        ("run - -o out.png", 3, "empty"),
    ],
)
def test_mistakes_are_named(cli, arguments, status, cause):
    assert cause in cli(*arguments.split(), status=status).stderr


def test_help_lists_the_commands_and_every_job_option(cli):
    assert all(name in cli("--help").stdout for name in ("submit", "compare", "Exit status"))
    options = cli.json("run", "scan.mrd", QUICK, "-o", "out.png")["options"]
    text = cli("run", "--help").stdout
    assert all(f"--{name.replace('_', '-')}" in text for name in options)
    assert max(map(len, text.splitlines())) <= 80


def write_cfl(folder, values, header="# Dimensions\n{}\n"):
    """`values` has BART's order of dimensions."""
    (folder / "k.hdr").write_text(header.format(" ".join(map(str, values.shape))))
    (folder / "k.cfl").write_bytes(values.astype("c8").tobytes("F"))


@pytest.mark.parametrize("name", ["k.cfl", "k.hdr", "k"])
def test_cfl_dimensions_become_counters(cli, tmp_path, name):
    kspace, image = phantom_kspace((20, 17, 6), coils=3)
    # Two echoes, three times and two slices, each of its own brightness.
    gains = np.arange(1, 13).reshape(1, 2, 1, 1, 1, 1, 3, 1, 1, 2)
    write_cfl(tmp_path, np.multiply.outer(kspace.T, gains))
    cli("run", name, "-o", "out.mrd")
    images = scans.read_images((tmp_path / "out.mrd").read_bytes())
    assert len(images) == gains.size
    for each in images:
        gain = gains.squeeze()[each.head["contrast"], each.head["repetition"], each.head["slice"]]
        assert scans.error(each.data, gain * image) < 1e-4


@pytest.mark.parametrize("shape", [(48, 40, 1, 6), (1, 48, 40, 6)])
@pytest.mark.parametrize("kind", ["rows", "columns", "points"])
def test_cfl_planes_take_any_mask(cli, tmp_path, shape, kind):
    kspace, image = phantom_kspace((48, 40, 1))
    x, y = np.meshgrid(np.arange(48) - 24, np.arange(40) - 20, indexing="ij")
    mask = {
        "rows": (y % 2 == 0) | (abs(y) < 6),
        "columns": (x % 2 == 0) | (abs(x) < 6),
        "points": (np.random.default_rng(0).random(x.shape) < 0.45) | (np.hypot(x, y) < 7),
    }[kind]
    write_cfl(tmp_path, (kspace.T * mask[..., None, None]).reshape(shape))
    cli("run", "k.cfl", "-o", "out.mrd")
    assert scans.error(pixels(tmp_path / "out.mrd"), image) < 0.03


@pytest.mark.parametrize(
    "header",
    [
        "\ufeff# Dimensions\r\n{} 1 1 \r\n",
        "# Dimensions\n{}",
        "# Command\nfft 7 a k\n# Dimensions\n{} 1 1 1 1 1 1 1 1 1 1 1 1 1 1\n# Creator\nBART 8\n",
    ],
)
def test_cfl_headers_as_they_are_saved(cli, daemon, tmp_path, header):
    kspace, image = phantom_kspace((20, 16, 1))
    write_cfl(tmp_path, kspace.T, header)
    cli("submit", "k.cfl", "-o", "out.mrd", "--url", daemon.url)
    assert scans.error(pixels(tmp_path / "out.mrd"), image) < 1e-4


@pytest.mark.parametrize(
    "header, cause",
    [
        ("", "no '# Dimensions' line"),
        ("# Dimensions\n# Creator\n", "no dimensions follow"),
        ("# Dimensions\n8 8 1 3\n", "has 1024 bytes, but its dimensions call for 1536"),
        ("# Dimensions\n8 -8 1 2\n", "dimension 1 is not a positive whole number"),
        ("# Dimensions\n8 8.5 1 2\n", "dimension 1 is not a positive whole number"),
        ("# Dimensions\n8 8 1 1 2\n", "dimension 4 (maps)"),
        ("# Dimensions\n8 99999999999999999999\n", "past the limit of 65535"),
    ],
)
def test_a_bad_cfl_is_refused_by_name(cli, tmp_path, header, cause):
    write_cfl(tmp_path, np.ones((8, 8, 1, 2)), header)
    assert cause in cli("run", "k.cfl", "-o", "out.png", status=3).stderr


def test_radial_cfl_data_is_refused(cli, tmp_path):
    kspace, _ = phantom_kspace((64, 64, 1))
    spokes = np.outer(np.arange(-31, 32), np.exp(1j * np.linspace(0, np.pi, 20)))
    rows, columns = (32 + np.rint(part).astype(int) for part in (spokes.imag, spokes.real))
    write_cfl(tmp_path, np.moveaxis(kspace[:, :, rows, columns], 0, -1))
    assert "non-Cartesian" in cli("run", "k.cfl", "-o", "out.png", status=3).stderr
