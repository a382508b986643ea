"""The views beside the magnitudes, and evaluation under a retrospective mask."""

import numpy as np
import pytest
from scipy import fft

import scans
from scans import STEP_1, STEP_2, error, make, run

SIZES = [(48, 40), (4, 24, 20)]


@pytest.mark.parametrize("size", SIZES)
def test_the_completed_kspace_keeps_the_measurements_and_gives_the_image(daemon, size):
    scan = make(size, acceleration=2).change(lambda data: np.insert(data, 2, 0, axis=0))
    result = run(daemon, scan, kspace=True)
    kspace = result.view("kspace")[0]
    # A volume's readouts have been to image space and back.
    tolerance = 1e-6 * abs(kspace).max() if len(size) == 3 else 0
    for readout in scan.readouts:
        assert abs(kspace[:, readout[STEP_2], readout[STEP_1]] - readout.data).max() <= tolerance
    image = np.linalg.norm(scans.centred(fft.ifftn, kspace, (1, 2, 3)), axis=0)
    assert error(result.pixels, image) < 1e-5
    assert np.array_equal(result.pixels, run(daemon, scan).pixels)


@pytest.mark.parametrize("size", SIZES)
def test_complex_images_keep_the_magnitudes_and_the_phase_between_echoes(daemon, size):
    scan = make(size, acceleration=2)
    scan.readouts += [r.copy(r.data * np.exp(0.7j), contrast=1) for r in scan.readouts]
    result = run(daemon, scan, complex=True)
    images, inside = result.view("complex")[:, 0], scan.truth[0] > 0.2
    assert error(abs(images), result.pixels) < 1e-6
    assert np.allclose(np.angle(images[1] / images[0])[inside], 0.7, atol=0.02)
    grid = scans.grid_of((*size, 1)[:3])
    first_coil = scans.phantom(grid, (*size, 1)[:3]) * scans.sensitivity(grid, 0, 6)
    assert np.median(abs(np.angle(images[0] * first_coil.conj()))[inside]) < 0.1


@pytest.mark.parametrize("size", SIZES)
def test_the_zero_filled_view_is_that_methods_image(daemon, size):
    scan = make(size, acceleration=2, contrasts=2)
    expected = run(daemon, scan, method="zero-filled").pixels
    assert np.array_equal(run(daemon, scan).view("zero-filled")[:, 0], expected)


@pytest.mark.parametrize("size", [(64, 64), (2, 64, 64)])
@pytest.mark.parametrize(
    "pattern, groups", [("uniform", "lines"), ("radial", "spokes"), ("poisson", "points")]
)
def test_a_thinned_scan_is_scored_against_the_full_one(daemon, size, pattern, groups):
    scan = make(size)
    result = run(daemon, scan, undersample=f"{pattern}:4")
    reference, image = run(daemon, scan).pixels.astype(float), result.pixels
    assert np.array_equal(result.view("reference")[:, 0], reference)
    assert np.allclose(result.view("error")[:, 0], abs(image - reference), atol=1e-6)

    metrics, mask = result.get("metrics"), result.view("mask")
    squared = (image - reference) ** 2
    assert metrics["psnr"] == pytest.approx(10 * np.log10(reference.max() ** 2 / squared.mean()))
    assert metrics["nmse"] == pytest.approx(squared.sum() / (reference**2).sum())
    assert 0.9 < metrics["ssim"] < 1 and metrics["psnr"] > 30
    assert result.job["scan"]["acceleration"] == pytest.approx(1 / mask.mean())
    assert result.job["scan"]["groups"] == groups


def test_the_reference_never_reaches_the_learner(daemon):
    scan = make((64, 64))
    first = run(daemon, scan, undersample="uniform:4")
    dropped = ~first.view("mask")[0, 0, 0].any(1)
    for readout in scan.readouts:
        readout.data *= -1j if dropped[readout[STEP_1]] else 1
    second = run(daemon, scan, undersample="uniform:4")
    assert np.array_equal(first.pixels, second.pixels)
    assert first.get("metrics")["psnr"] > second.get("metrics")["psnr"]


def test_only_a_full_scan_can_be_thinned(daemon):
    code, message = daemon.refusal(make(acceleration=2).stream(), undersample="uniform:4")
    assert code == "bad_option" and "undersample needs a fully sampled scan" in message


def test_metrics_list_every_plane_in_order_and_no_scratch_is_left(daemon):
    result = run(daemon, make((4, 24, 20), acceleration=2, contrasts=2))
    planes = result.get("metrics")["planes"]
    assert [(plane["image"], plane["plane"]) for plane in planes] == list(np.ndindex(2, 4))
    for plane in planes:
        assert plane["method"] == "fast" and plane["group_count"] > 0 and plane["residual"] >= 0
        assert set(plane["seconds"]) == {"load", "split", "learn", "solve", "combine"}
    (magnitudes,) = daemon.state_dir.glob(f"**/{result.job['id']}/**/magnitude.mrd")
    names = [path.name for path in magnitudes.parent.iterdir()]
    assert not [name for name in names if "journal" in name or "spool" in name]
