"""What an accelerated scan learns from."""

import copy

import numpy as np
import pytest

import scans
from scans import STEP_1, error, flag, make, run

CLOSE = 0.02


def is_reference(readout):
    return readout["flags"] & flag(scans.REFERENCE)


def check(daemon, scan, kind, tolerance=CLOSE):
    result = run(daemon, scan)
    assert result.job["scan"]["reference"] == kind
    for image, truth in zip(result.pixels, scan.truth, strict=True):
        assert error(image, truth) < tolerance
    return result


def test_embedded_reference_lines_are_data(daemon):
    result = check(daemon, make(acceleration=2), "embedded")
    assert result.view("mask")[0, 0, 0, 14:26].all()
    assert result.job["scan"]["groups"] == "lines"
    assert result.job["scan"]["acceleration"] == pytest.approx(40 / 26)


@pytest.mark.parametrize("declared", ["separate", "embedded", None])
def test_separate_reference_lines_stay_out_of_the_image(daemon, declared):
    scan = make(acceleration=2, reference="separate", oversampling=(2, 1, 1))
    scan.encoding["parallelImaging"]["calibrationMode"] = declared
    assert not check(daemon, scan, "separate").view("mask")[0, 0, 0, 1::2].any()


@pytest.mark.parametrize("size", [(48, 40), (16, 24, 20)])
def test_a_separate_reference_may_be_short_and_numbered_from_its_own_start(daemon, size):
    scan = make(size, acceleration=2, reference="separate", oversampling=(2, 1, 1))
    for readout in filter(is_reference, scan.readouts):
        readout.set_data(scans.resized(readout.data, (6, size[0] * 3 // 2)))
        readout["center_sample"] = size[0] * 3 // 4
        readout[STEP_1] -= size[1] // 2 - 6
    check(daemon, scan, "separate")


@pytest.mark.parametrize("first_sample", [0, 24])
def test_a_reference_may_have_an_encoding_space_of_its_own(daemon, first_sample):
    scan = make(acceleration=2, reference="none", oversampling=(2, 1, 1)).keep_samples(first_sample)
    reference = make(acceleration=2, reference="separate")
    scan.header["encoding"].append(copy.deepcopy(reference.encoding))
    scan.readouts += [r.copy(encoding_space_ref=1) for r in reference.readouts if is_reference(r)]
    check(daemon, scan, "separate")


@pytest.mark.parametrize("mode, kind", [("separate", "separate"), ("embedded", "borrowed")])
def test_one_reference_serves_every_repetition_of_its_slice(daemon, mode, kind):
    scan = make(acceleration=2, reference=mode, slices=2, repetitions=2)
    scan.readouts = [r for r in scan.readouts if r["repetition"] == 0 or not is_reference(r)]
    check(daemon, scan, kind)


@pytest.mark.parametrize("counter", ["repetition", "phase"])
def test_an_interleaved_scan_pools_its_frames_but_keeps_their_images_apart(daemon, counter):
    scan = make(acceleration=2, reference="interleaved", repetitions=6, motion=0.2)
    scan.limits[counter] = scan.limits.pop("repetition")
    for readout in scan.readouts:
        number, readout["repetition"] = readout["repetition"], 0
        readout[counter] = number
    assert error(scan.truth[0], scan.truth[5]) > 0.15
    check(daemon, scan, "pooled", 0.03)


@pytest.mark.parametrize("acceleration, repetitions", [(2, 3), (2, 4), (3, 6)])
def test_a_steady_change_across_pooled_frames_leaves_no_ghost(daemon, acceleration, repetitions):
    settings = dict(acceleration=acceleration, repetitions=repetitions, motion=0)
    scan = make((32, 48), 8, reference="interleaved", **settings)
    for readout in scan.readouts:
        readout.data *= 1 + 0.3 * readout["repetition"]
    scan.truth *= 1 + 0.3 * np.arange(repetitions).reshape(-1, 1, 1, 1)
    assert not check(daemon, scan, "pooled").job["warnings"]


@pytest.mark.parametrize("coils, warned", [(2, True), (8, False)])
def test_more_acceleration_than_coils_is_warned_of(daemon, coils, warned):
    warnings = run(daemon, make((32, 96), coils, acceleration=4)).job["warnings"]
    assert any("fold-over" in warning for warning in warnings) == warned


def test_a_single_period_of_interleaving_is_warned_of(daemon):
    scan = make(acceleration=2, reference="interleaved", repetitions=2, motion=0)
    assert "ghost" in check(daemon, scan, "pooled").job["warnings"][0]


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("reference", ["embedded", "separate"])
def test_caipirinha_patterns(daemon, reference, shift):
    scan = make((4, 24, 20), 8, acceleration=(2, 2), shift=shift, reference=reference)
    check(daemon, scan, reference, 0.03)


@pytest.mark.parametrize("reference, repetitions", [("interleaved", 1), ("none", 3)])
def test_a_lattice_with_nothing_to_learn_from_is_refused(daemon, reference, repetitions):
    scan = make(acceleration=2, reference=reference, repetitions=repetitions)
    code, message = daemon.refusal(scan.stream())
    assert code == "unrecoverable" and "reference lines" in message
    aliased = run(daemon, scan, method="zero-filled").pixels
    assert np.isfinite(aliased).all() and error(aliased, scan.truth) > 0.3
