"""Whitening, and noise that comes in an earlier measurement."""

import numpy as np
import pytest
from scipy import fft

import scans
from scans import error, flag, make, run

EXACT = 1e-3
LINES = 3


def coloured(**settings):
    """A scan whose coils have unequal and correlated noise, with its noise lines first."""
    mixing = np.eye(6) * np.arange(1, 7) + 0.7 * scans.white(np.random.default_rng(5), (6, 6))
    return make(noise_lines=LINES, **settings).change(lambda data: mixing @ data)


def whitened(scan, factor=(2 * 0.793) ** 0.5):
    noise = np.hstack([readout.data for readout in scan.readouts[:LINES]]).astype(complex)
    covariance = noise @ noise.conj().T / (noise.shape[1] - 1)
    kspace = np.stack([readout.data for readout in scan.readouts[LINES:]], 1)
    kspace = np.tensordot(np.linalg.inv(np.linalg.cholesky(covariance)), kspace, 1) * factor
    return np.linalg.norm(scans.centred(fft.ifftn, kspace, (1, 2)), axis=0)


@pytest.mark.parametrize(
    "bandwidth, noise_dwell, factor",
    [(None, 5, (2 * 0.793) ** 0.5), (0.5, 20, 0.5), (None, 0, 1)],
)
def test_whitening_follows_the_covariance_the_bandwidth_and_the_dwell_times(
    daemon, bandwidth, noise_dwell, factor
):
    scan = coloured()
    scan.header["acquisitionSystemInformation"]["relativeReceiverNoiseBandwidth"] = bandwidth
    for readout in scan.readouts[:LINES]:
        readout["sample_time_us"] = noise_dwell
    result = run(daemon, scan)
    assert error(result.pixels, whitened(scan, factor)) < EXACT
    assert result.job["noise"] == {"source": "scan", "samples": LINES * 256, "kept": True}


def test_whitening_can_be_turned_off(daemon):
    scan = make(noise_lines=LINES)
    result = run(daemon, scan, whiten=False)
    assert error(result.pixels, scan.truth) < 0.02 and result.job["noise"]["source"] == "none"


@pytest.mark.parametrize("fault", ["dead", "dead but for the noise scan", "a copy"])
def test_a_singular_covariance_does_not_change_the_image(daemon, fault):
    scan = coloured()
    expected = whitened(scan)
    scan.change(lambda data: np.vstack([data[:2], data[:1] * (fault == "a copy"), data[2:]]))
    if fault == "dead but for the noise scan":
        for number, readout in enumerate(scan.readouts[:LINES]):
            readout.data[2] = scans.white(np.random.default_rng(number), (256,))
    assert error(run(daemon, scan).pixels, expected) < EXACT


@pytest.mark.parametrize("flags, counter", [(0, 0), (flag(29), 0), (flag(29), 1), (flag(19), 0)])
def test_body_coil_lines_are_left_out(daemon, flags, counter):
    scan = coloured()
    expected = whitened(scan)
    scan.readouts[:0] = [r.copy(r.data[:2], flags=flags, set=counter) for r in scan.readouts[15:31]]
    result = run(daemon, scan)
    assert error(result.pixels, expected) < EXACT
    assert flags == flag(19) or "body coil" in result.job["warnings"][0]


def split(scan, noise_id, named=None, order=range(6)):
    """Moves the noise lines to a measurement of their own, with its coils in another order."""
    noise = coloured().change(lambda data: data[list(order)])
    noise.readouts, scan.readouts = noise.readouts[:LINES], scan.readouts[LINES:]
    noise.header["measurementInformation"]["measurementID"] = noise_id
    labels = [{"coilNumber": i, "coilName": f"Loop{coil}"} for i, coil in enumerate(order)]
    noise.header["acquisitionSystemInformation"]["coilLabel"] = labels
    scan.header["measurementInformation"]["measurementDependency"] = [
        {"dependencyType": "SenMap", "measurementID": "other"},
        {"dependencyType": "Noise", "measurementID": named or noise_id},
    ]
    return noise


@pytest.mark.parametrize(
    "noise_id, named", [("45407_1_2_98", None), ("45407_1_2_99", "99"), ("../" * 200, None)]
)
def test_noise_from_an_earlier_measurement_is_matched_by_id_and_label(daemon, noise_id, named):
    scan = coloured()
    expected = whitened(scan)
    noise = split(scan, noise_id, named, (3, 0, 5, 1, 4, 2))
    first = daemon.submit(noise.stream())
    result = run(daemon, scan)
    assert result.job["noise"]["source"] == "dependency" and not result.job["warnings"]
    assert error(result.pixels, expected) < EXACT
    job = daemon.wait(first)
    assert job["state"] == "done" and job["noise"]["kept"]
    assert daemon.get(f"/v1/jobs/{first}/images")["images"] == []


@pytest.mark.parametrize("problem", ["not been submitted", "other coils"])
def test_noise_that_cannot_be_used_is_reported(daemon, problem):
    scan = make(noise_lines=LINES)
    noise = split(scan, problem)
    if problem == "other coils":
        noise.header["acquisitionSystemInformation"]["coilLabel"][2]["coilName"] = "Spine"
        daemon.run(noise.stream())
    result = run(daemon, scan)
    assert result.job["noise"]["source"] == "none" and problem in result.job["warnings"][0]
    assert error(result.pixels, scan.truth) < 0.02
