"""From acquisitions to images: flags, readouts, lines, extent, counters and the recon space."""

import numpy as np
import pytest
from scipy import fft

import scans
from scans import STEP_1, STEP_2, error, flag, make, run

EXACT, CLOSE = 1e-5, 0.02
VOLUME = (16, 24, 20)


def by_definition(scan, size=None):
    """The inverse FFT of lines that fill the readout, on the encoded matrix; RSS; crop."""
    shape = [scan.encoding["encodedSpace"]["matrixSize"][axis] for axis in "zyx"]
    kspace = np.zeros((len(scan.readouts[0].data), *shape), complex)
    for readout in scan.readouts:
        kspace[:, readout[STEP_2], readout[STEP_1]] = readout.data
    image = np.linalg.norm(scans.centred(fft.ifftn, kspace, (1, 2, 3)), axis=0)
    return scans.resized(image, size or scan.truth.shape[1:])


def filled(result):
    """Where the completed k-space is other than zero, as [z, y, x]."""
    return abs(result.view("kspace")[0]).sum(0) > 0


@pytest.mark.parametrize(
    "size, oversampling",
    [
        ((48, 40), (1, 1, 1)),
        ((47, 37), (1, 1, 1)),
        ((16, 40), (6, 1, 1)),
        ((32, 32), (1.5, 1.25, 1)),
        (VOLUME, (2, 1, 1.2)),
        ((1, 24, 20), (1, 1, 1)),
    ],
)
def test_a_full_scan_is_transformed_and_cropped(daemon, size, oversampling):
    scan = make(size, oversampling=oversampling)
    result = run(daemon, scan)
    assert result.pixels.shape == scan.truth.shape
    assert error(result.pixels, by_definition(scan)) < EXACT
    assert {plane["method"] for plane in result.get("metrics")["planes"]} == {"zero-filled"}


@pytest.mark.parametrize("number", [23, 24, 26, 27, 28, 30, 31])
def test_auxiliary_readouts_are_skipped(daemon, number):
    scan = make()
    expected = by_definition(scan)
    junk = np.full((3, 7), np.nan)
    scan.readouts.insert(9, scan.readouts[20].copy(junk, flags=flag(number), slice=9))
    result = run(daemon, scan)
    assert error(result.pixels, expected) < EXACT
    assert result.job["scan"]["skipped"] == 1


@pytest.mark.parametrize("flags", [0, flag(29)])
def test_image_lines_need_no_flags_and_survive_flag_29(daemon, flags):
    scan = make(acceleration=2)
    for readout in scan.readouts:
        readout["flags"] = flags
    assert error(run(daemon, scan).pixels, scan.truth) < CLOSE


def reverse(readout):
    readout.set_data(readout.data[:, ::-1])
    readout["flags"] |= flag(scans.REVERSED)


def test_reversed_lines_are_flipped(daemon):
    scan = make()
    expected = by_definition(scan)
    for readout in scan.readouts[1::2]:
        reverse(readout)
    assert error(run(daemon, scan).pixels, expected) < EXACT


def test_a_readout_that_is_off_by_one_keeps_every_sample(daemon):
    scan = make()
    expected = by_definition(scan)
    for number, readout in enumerate(scan.readouts):
        readout.set_data(np.roll(readout.data, number % 3 - 1, 1))
        readout["center_sample"] += number % 3 - 1
    assert error(run(daemon, scan).pixels, expected) < EXACT


@pytest.mark.parametrize("counted", ["forward", "after the flip", "before the flip"])
def test_a_readout_may_exceed_the_matrix_by_its_discarded_samples(daemon, counted):
    scan = make()
    expected = by_definition(scan)
    scan.change(lambda data: np.pad(data, ((0, 0), (5, 2)), constant_values=1e6))
    for readout in scan.readouts:
        readout["center_sample"] += 5
        discards = (2, 5) if counted == "before the flip" else (5, 2)
        readout["discard_pre"], readout["discard_post"] = discards
        if counted != "forward":
            reverse(readout)
    assert error(run(daemon, scan).pixels, expected) < EXACT


def test_discarded_samples_within_the_matrix_are_estimated(daemon):
    scan = make()
    for readout in scan.readouts:
        readout.data[:, :4] = readout.data[:, -4:] = np.nan
        readout["discard_pre"] = readout["discard_post"] = 4
    result = run(daemon, scan, kspace=True)
    assert error(result.pixels, scan.truth) < CLOSE
    assert not result.view("mask")[..., :4].any() and filled(result).all()


@pytest.mark.parametrize(
    "size, acceleration, oversampling", [((48, 40), 1, 1), ((48, 40), 2, 2), ((32, 24, 16), 1, 2)]
)
def test_the_missing_side_of_an_asymmetric_echo_is_estimated(
    daemon, size, acceleration, oversampling
):
    scan = make(size, acceleration=acceleration, oversampling=(oversampling, 1, 1))
    scan.keep_samples(size[0] * oversampling * 3 // 8)
    zero_filled = make(size, oversampling=(oversampling, 1, 1))
    zero_filled.change(lambda data: data * (np.arange(data.shape[1]) >= data.shape[1] * 3 // 8))
    result = run(daemon, scan, kspace=True)
    assert error(result.pixels, scan.truth) < 0.7 * error(by_definition(zero_filled), scan.truth)
    assert filled(result)[..., 1:].all()


def test_bipolar_asymmetric_echoes_each_give_their_image(daemon):
    scan = make(contrasts=2).keep_samples(12)
    for readout in scan.readouts:
        if readout["contrast"] == 1:
            reverse(readout)
    for image, truth in zip(run(daemon, scan).pixels, scan.truth, strict=True):
        assert error(image, truth) < CLOSE


def test_partial_fourier_is_placed_by_the_limits_and_estimated(daemon):
    zero_filled = error(by_definition(make().keep_lines(15, 39)), make().truth)
    scan = make(acceleration=2, centre=10).keep_lines(15, 39, renumber=True)
    result = run(daemon, scan, kspace=True)
    assert error(result.pixels, scan.truth) < 0.6 * zero_filled
    assert filled(result)[0, 1:].all()


@pytest.mark.parametrize("written", ["in the limits", "as lines of zeros", "not at all"])
def test_reduced_phase_resolution_stays_zero(daemon, written):
    scan = make(acceleration=2)
    limits, whole = dict(scan.limits["kspace_encoding_step_1"]), scan.readouts
    scan.keep_lines(8, 32)
    if written != "in the limits":
        scan.limits["kspace_encoding_step_1"] = limits
    if written == "as lines of zeros":
        scan.readouts += [r.copy(0 * r.data) for r in whole if not 8 <= r[STEP_1] <= 32]
    result = run(daemon, scan, kspace=True)
    assert np.flatnonzero(filled(result)[0].any(1)).tolist() == list(range(8, 33))
    assert error(result.pixels, by_definition(make().keep_lines(8, 32))) < CLOSE


@pytest.mark.parametrize("acceleration", [1, 2])
def test_elliptical_corners_stay_zero(daemon, acceleration):
    z, y = np.ogrid[-1:1:20j, -1:1:24j]
    radius = np.hypot(z, y)
    mask = scans.regular_mask((20, 24), acceleration, 10) & (radius <= 1)
    result = run(daemon, make((4, 24, 20), mask=mask), kspace=True)
    assert not filled(result)[radius > 1.15].any() and filled(result)[radius < 0.9].all()
    assert error(result.pixels, by_definition(make((4, 24, 20), mask=radius <= 1))) < CLOSE


def test_samples_that_are_zero_in_every_coil_are_estimated(daemon):
    scan, mask = make(), np.random.default_rng(1).random((40, 48)) < 0.4
    mask[14:26, 18:30] = True
    for readout in scan.readouts:
        readout.data *= mask[readout[STEP_1]]
    result = run(daemon, scan, kspace=True)
    assert np.array_equal(result.view("mask")[0, 0, 0], mask)
    assert error(result.pixels, scan.truth) < CLOSE and filled(result).all()


def test_each_counter_gives_its_own_images(daemon):
    scan = make(slices=2, contrasts=2, phases=2, repetitions=2, sets=2, coils=2)
    images = run(daemon, scan).images()
    for image, truth, counters in zip(images, scan.truth, scan.counters, strict=True):
        assert {name: image.head[name] for name in counters} == counters
        assert error(image.data, truth) < CLOSE
    assert [image.head["image_index"] for image in images] == list(range(1, 33))


def test_segments_merge_and_each_line_is_averaged_by_its_own_count(daemon):
    scan = make()
    expected, lines = by_definition(scan), scan.readouts
    for readout in lines:
        readout["segment"] = readout[STEP_1] % 3
    scan.readouts = lines + [r.copy(1.5 * r.data, average=1) for r in lines[15:25]]
    scan.readouts += [r.copy(0.5 * r.data, average=2) for r in lines[15:25]]
    assert error(run(daemon, scan).pixels, expected) < EXACT


def test_encoding_spaces_give_series_of_their_own_shapes(daemon):
    scan, other = make(), make((32, 32))
    scan.header["encoding"].append(other.encoding)
    scan.readouts += [readout.copy(encoding_space_ref=1) for readout in other.readouts]
    first, second = run(daemon, scan).images()
    assert (first.head["image_series_index"], second.head["image_series_index"]) == (0, 1)
    assert max(error(first.data, scan.truth), error(second.data, other.truth)) < CLOSE


@pytest.mark.parametrize("size", [(40, 40, 1), VOLUME])
def test_a_finer_recon_matrix_is_zero_padded_at_the_same_level(daemon, size):
    scan = make(size, oversampling=(2, 1, 1))
    expected = by_definition(scan)
    factors = [2 if n > 1 else 1 for n in size]
    scan.encoding["reconSpace"]["matrixSize"] = dict(zip("xyz", np.multiply(size, factors)))
    image = run(daemon, scan).pixels[0]
    assert image.shape[::-1] == tuple(np.multiply(size, factors))
    assert error(image[::2, ::2, ::2], expected) < 1e-4


def test_a_field_of_view_that_was_rounded_does_not_resample(daemon):
    scan = make((16, 368), coils=1)
    scan.encoding["encodedSpace"]["fieldOfView_mm"]["y"] = 161.42
    scan.encoding["reconSpace"]["fieldOfView_mm"]["y"] = 140
    scan.encoding["reconSpace"]["matrixSize"]["y"] = 320
    assert error(run(daemon, scan).pixels, by_definition(scan, (1, 320, 16))) < EXACT


def test_the_image_header_comes_from_the_centre_line_and_the_recon_space(daemon):
    directions = np.linalg.qr(np.random.default_rng(3).standard_normal((3, 3)))[0]
    scan = make(oversampling=(2, 1, 1), directions=directions, positions=[(10, -20, 30)])
    for readout in scan.readouts:
        readout["physiology_time_stamp"] = readout["patient_table_position"] = readout[STEP_1]
    (image,) = run(daemon, scan).images()
    for name in (*scans.VECTORS, "acquisition_time_stamp", "physiology_time_stamp"):
        assert np.array_equal(image.head[name], scan.readouts[20][name]), name
    assert image.head["field_of_view"].tolist() == [96, 80, 4]
    numbers = {name: np.array(image.meta[name], float) for name in image.meta if "Dir" in name}
    assert np.allclose([numbers["ImageRowDir"], numbers["ImageColumnDir"]], directions[:2])
    width = float(image.meta["WindowWidth"][0])
    assert 0.8 < width / image.data.max() <= 1
    assert float(image.meta["WindowCenter"][0]) == pytest.approx(width / 2)
    assert image.meta["DataRole"] == image.meta["GADGETRON_DataRole"] == ["Image"]
    assert image.meta["GADGETRON_ImageNumber"] == ["1"]
    assert image.meta["SequenceDescriptionAdditional"] == image.meta["GADGETRON_ImageComment"]


def test_slices_are_sorted_along_their_normal(daemon):
    directions = np.array([(0, 1, 0), (0.6, 0, 0.8), (0.8, 0, -0.6)])
    heights = np.array([0, 2, 4, 1, 3])
    scan = make(slices=5, directions=directions, positions=np.outer(4 * heights, directions[2]))
    result = run(daemon, scan)
    assert [image.head["slice"] for image in result.images()] == np.argsort(heights).tolist()
    assert error(result.pixels, scan.truth[np.argsort(heights)]) < CLOSE
