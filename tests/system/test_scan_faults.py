"""Files that are broken, ambiguous or merely odd: a right image, or an error that says why."""

import numpy as np
import pytest

import scans
from scans import STEP_1, STEP_2, error, flag, make, run

CLOSE = 0.02
BAD = {}


def refused(code, *words):
    """Registers a function that spoils a scan, or returns a spoilt stream."""
    return lambda spoil: BAD.setdefault(spoil.__name__, (spoil, code, words))


@refused("malformed", "NaN", "slice 1", "step 1 = 7")
def nan_sample(scan):
    scan.readouts[47].data[3, 5] = np.nan


@refused("malformed", "noise", "infinite")
def infinite_noise(scan):
    scan.readouts.insert(0, scan.readouts[0].copy(np.full((6, 9), np.inf), flags=flag(19)))


@refused("malformed", "too large")
def overflowing_samples(scan):
    scan.change(lambda data: data * 1e36)


@refused("unrecoverable", "zero")
def only_zeros(scan):
    scan.change(np.zeros_like)


@refused("malformed", "step 1 = 40", "outside the encoded matrix", "trust=data")
def line_outside(scan):
    scan.readouts[3][STEP_1] = 40


@refused("malformed", "step 2 = 2", "outside the encoded matrix")
def partition_outside(scan):
    scan.readouts[3][STEP_2] = 2


@refused("malformed", "readouts", "outside the encoded matrix")
def readout_outside(scan):
    scan.readouts[3]["center_sample"] = 3000


@refused("malformed", "discards 48 of its 48")
def all_discarded(scan):
    scan.readouts[3]["discard_pre"] = scan.readouts[3]["discard_post"] = 24


@refused("malformed", "has 5 channels")
def lost_channel(scan):
    scan.readouts[3].set_data(scan.readouts[3].data[:5])


@refused("malformed", "encoding space 1")
def unknown_encoding(scan):
    scan.readouts[3]["encoding_space_ref"] = 1


@refused("unsupported", "non-Cartesian", "radial")
def radial(scan):
    scan.encoding["trajectory"] = "radial"


@refused("unsupported", "simultaneous multi-slice")
def multiband(scan):
    scan.encoding["parallelImaging"] = {"multiband": {"multiband_factor": 2}}


@refused("unsupported", "no image lines")
def only_navigators(scan):
    scan.readouts = [readout.copy(flags=flag(23)) for readout in scan.readouts]


@refused("malformed", "no acquisitions")
def only_a_header(scan):
    scan.readouts = []


@refused("unrecoverable", "slice 1", "centre", "trust=data")
def aborted(scan):
    del scan.readouts[55:]


@refused("ambiguous", "8 of the 40", "trust=data")
def only_the_centre(scan):
    scan.readouts = scan.readouts[16:24]


@refused("ambiguous", "16 partitions", "trust=data")
def one_partition_of_many(scan):
    scan.encoding["encodedSpace"]["matrixSize"]["z"] = 16
    scan.limits["kspace_encoding_step_2"]["maximum"] = 15


@refused("too_large", "16384")
def vast_axis(scan):
    scan.encoding["reconSpace"]["fieldOfView_mm"]["x"] = 1e-30


@refused("too_large", "voxels")
def vast_image(scan):
    scan.encoding["reconSpace"]["matrixSize"].update(x=16000, y=16000)


@refused("malformed", "truncated")
def cut_within_a_message(scan):
    return scan.stream()[:-100]


@refused("malformed", "truncated")
def cut_between_lines(scan):
    return b"".join(list(scan.messages())[:-8])


@refused("malformed", "truncated")
def cut_between_slices(scan):
    return b"".join(list(scan.messages())[:41])


@refused("malformed", "follow the stream's close")
def two_streams(scan):
    return scan.stream() * 2


@refused("malformed", "second XML header")
def two_headers(scan):
    return scan.stream()[:-2] + scan.stream()


@refused("malformed", "before the XML header")
def no_header(scan):
    return scans.text_message(2, "default.xml") + b"".join(list(scan.messages())[1:])


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_refused_by_name_before_any_image(daemon, name):
    spoil, code, words = BAD[name]
    scan = make(slices=2)
    job = daemon.wait(daemon.submit(spoil(scan) or scan.stream()))
    assert job["state"] == "failed" and job["error"]["code"] == code, job.get("error")
    assert all(word in job["error"]["message"] for word in words), job["error"]
    assert job["progress"]["planes_done"] == 0


def test_results_are_not_taken_for_raw_data(daemon):
    assert "images, not raw data" in daemon.refusal(run(daemon, make()).get("result.mrd"))[1]


def test_a_whole_stream_needs_no_close(daemon):
    scan = make(slices=2, acceleration=2)
    assert error(run(daemon, scan.stream()[:-2]).pixels, scan.truth) < CLOSE


def test_trusting_the_data_saves_the_finished_slices_of_an_aborted_scan(daemon):
    scan = make(slices=2)
    del scan.readouts[55:]
    result = run(daemon, scan, trust="data")
    assert error(result.pixels, scan.truth[0]) < CLOSE and "left out" in result.job["warnings"][0]


def test_a_slice_of_zeros_is_black(daemon):
    scan = make(slices=2, acceleration=2)
    for readout in scan.readouts:
        readout.data *= readout["slice"]
    result = run(daemon, scan)
    assert not result.pixels[0].any() and error(result.pixels[1], scan.truth[1]) < CLOSE
    assert "black" in result.job["warnings"][0]


def test_unflagged_stabilisation_readouts_are_ambiguous(daemon):
    scan = make()
    centre = scan.readouts[20]
    scan.readouts.insert(21, centre.copy(3 * centre.data))
    code, message = daemon.refusal(scan.stream())
    assert code == "ambiguous" and "twice" in message and "duplicates=first" in message
    for choice, factor in (("first", 1), ("average", 2), ("last", 3)):
        kspace = run(daemon, scan, duplicates=choice, kspace=True).view("kspace")
        assert np.allclose(kspace[0, :, 0, 20], factor * centre.data)


@pytest.mark.parametrize("witness", ["user", "peak"])
@pytest.mark.parametrize("wrong_centre", [15, 20])
def test_a_wrong_centre_under_partial_fourier_is_ambiguous(daemon, witness, wrong_centre):
    scan = make().keep_lines(10, 39, renumber=True)
    expected = run(daemon, scan).pixels
    scan.limits["kspace_encoding_step_1"]["center"] = wrong_centre
    for readout in scan.readouts:
        readout["user"][5] = 10 if witness == "user" else 0
    code, message = daemon.refusal(scan.stream())
    assert code == "ambiguous" and f"centre={witness}" in message
    assert np.array_equal(run(daemon, scan, centre=witness).pixels, expected)
    assert error(run(daemon, scan, centre="header").pixels, scan.truth) < 0.3


def test_a_spike_or_other_use_of_the_user_counters_does_not_move_the_centre(daemon):
    scan = make(acceleration=2).keep_lines(0, 30)
    scan.readouts[2].data[0, 7] = 1000
    for readout in scan.readouts:
        readout["user"][5] = 77
    assert run(daemon, scan, method="zero-filled").view("mask")[0, 0, 0, 14:26].all()


def test_an_echo_off_the_centre_of_a_full_extent_is_no_contradiction(daemon):
    full, scan = make(), make(acceleration=2, centre=20)
    for readout in scan.readouts:
        readout.set_data(full.readouts[(readout[STEP_1] + 4) % 40].data)
    assert error(run(daemon, scan).pixels, scan.truth) < CLOSE


@pytest.mark.parametrize("limit", [None, dict(center=0), dict(center=19), dict(maximum=0)])
def test_limits_that_are_unset_or_rounded_the_other_way(daemon, limit):
    scan, name = make(acceleration=2), "kspace_encoding_step_1"
    scan.limits[name] = limit and scan.limits[name] | limit
    for readout in scan.readouts:
        readout["center_sample"] = 0
    assert error(run(daemon, scan).pixels, scan.truth) < CLOSE


@pytest.mark.parametrize("last_partition", [0, 1])
def test_a_2d_scan_that_declares_two_partitions_gives_one_image(daemon, last_partition):
    scan = make()
    for space in ("encodedSpace", "reconSpace"):
        scan.encoding[space]["matrixSize"]["z"] = 2
    scan.limits["kspace_encoding_step_2"].update(maximum=last_partition, center=last_partition)
    pixels = run(daemon, scan).pixels
    assert pixels.shape == scan.truth.shape and error(pixels, scan.truth) < CLOSE


def test_a_matrix_size_written_as_a_fraction(daemon):
    scan = make()
    for space in ("encodedSpace", "reconSpace"):
        scan.encoding[space]["matrixSize"]["y"] = 39.9996
    assert error(run(daemon, scan).pixels, scan.truth) < CLOSE


def test_trusting_the_data_enlarges_a_matrix_that_is_too_small(daemon):
    scan = make()
    for space in ("encodedSpace", "reconSpace"):
        scan.encoding[space]["matrixSize"].update(x=44, y=39)
    assert "trust=data" in daemon.refusal(scan.stream())[1]
    assert error(run(daemon, scan, trust="data").pixels, scan.truth) < CLOSE


def test_a_recon_matrix_of_512_for_320(daemon):
    scan = make((320, 40), coils=1)
    scan.encoding["reconSpace"]["matrixSize"].update(x=512, y=64)
    image = run(daemon, scan).pixels[0, 0]
    assert image.shape == (64, 512) and error(image[::8, ::8], scan.truth[0, 0, ::5, ::5]) < CLOSE


def test_a_trajectory_on_cartesian_lines_is_passed_over(daemon):
    scan = make(positions=[(1, 2, 3)])
    for readout in scan.readouts:
        readout.trajectory, readout["trajectory_dimensions"] = np.ones((48, 3), "<f4"), 3
    (image,) = run(daemon, scan).images()
    assert error(image.data, scan.truth) < CLOSE and image.head["position"].tolist() == [1, 2, 3]


def test_a_volume_with_echoes_and_averages_is_held_to_a_small_budget(start_daemon):
    daemon = start_daemon("--workers", 4, "--memory-budget", "40M")
    scan = make((16, 24, 20), 4, contrasts=2, averages=8, noise=0.01)
    result = run(daemon, scan)
    assert error(result.pixels, scan.truth) < CLOSE
    assert result.job["scan"]["memory_bytes"] <= 40 << 20

    wide = make()
    wide.encoding["reconSpace"]["matrixSize"].update(x=1344, y=1120)
    code, message = daemon.refusal(wide.stream())
    assert code == "too_large" and "budget" in message
