"""The published method, its comparators and its scores, through the daemon."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import metrics

import scans

FULL = scans.make(size=(56, 64), coils=4)
BRIEF = {"updates": 20, "learning_rate": 0.01, "check_every": 10, "rounds": 10}


@pytest.mark.parametrize("mask", ["uniform:3", "radial:4", "poisson:4"])
def test_scores_agree_with_scikit_image(daemon, mask):
    result = scans.run(daemon, FULL, method="zero-filled", undersample=mask)
    views = ("reference", "magnitude")
    reference, image = (result.view(view).squeeze().astype(float) for view in views)
    peak = reference.max()
    foreground = ndimage.binary_closing(reference > 0.08 * peak, iterations=2)
    foreground = ndimage.binary_dilation(ndimage.binary_fill_holes(foreground), iterations=3)
    similarity = metrics.structural_similarity(reference, image, data_range=peak, full=True)[1]
    wanted = {
        "psnr": metrics.peak_signal_noise_ratio(reference, image, data_range=peak),
        "ssim": similarity[foreground].mean(),
        "nmse": metrics.normalized_root_mse(reference, image) ** 2,
    }
    found = result.get("metrics")
    assert not foreground.all()
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(
    "mask, asked, found",
    [
        ("uniform:3", "auto", "lines"),
        ("radial:4", "auto", "spokes"),
        ("poisson:4", "auto", "points"),
        ("radial:4", "points", "points"),
    ],
)
def test_paper_reports_its_groups_and_its_learning(daemon, mask, asked, found):
    result = scans.run(daemon, FULL, method="paper", undersample=mask, groups=asked, **BRIEF)
    (plane,) = result.get("metrics")["planes"]
    assert plane["groups"] == found and plane["held_out_groups"] == plane["group_count"] // 5
    assert [point["update"] for point in plane["learning_curve"]] == list(range(1, 21))
    assert [point["update"] for point in plane["validation_curve"]] == [10, 20]
    assert plane["checkpoint"] in (10, 20) and 0 < plane["alpha"] < 0.1
    assert plane["error_bound"] == pytest.approx(1000 * plane["residual"], rel=1e-4)


def test_each_method_beats_zero_filling_and_the_untrained_operator(daemon):
    def psnr(**options):
        result = scans.run(daemon, FULL, undersample="poisson:4", **options)
        return result.get("metrics")["psnr"]

    untrained = psnr(method="paper", updates=1, learning_rate=0)
    floor = max(psnr(method="zero-filled"), untrained)
    scores = [psnr(method=method, **BRIEF) for method in ("paper", "sake", "aloha")]
    assert np.min(scores) > floor + 1


@pytest.mark.parametrize("method", ["paper", "sake", "aloha"])
def test_a_scan_with_nothing_to_learn_from_is_refused(daemon, method):
    scan = scans.make(acceleration=2, reference="none")
    assert daemon.refusal(scan.stream(), method=method)[0] == "unrecoverable"
