"""One scan written in many ways gives one image, and a scan's dimensions work in combination."""

import functools
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest

import scans
from scans import STEP_1, error, flag, make, run

COUNTS = ["slices", "contrasts", "phases", "repetitions", "sets", "averages"]
SCANS = {
    "slices": dict(slices=2, acceleration=2, oversampling=(2, 1, 1), averages=2),
    "whitened": dict(acceleration=2, reference="separate", noise_lines=2),
    "volume": dict(size=(4, 24, 20), acceleration=(2, 1)),
}


def shuffled(scan):
    np.random.default_rng(0).shuffle(scan.readouts)


def counters_from_three(scan):
    for counter in (STEP_1, scans.STEP_2, "average", *scans.IMAGE_COUNTERS):
        scan.offset(counter, 3)


def with_navigators(scan):
    random, lines = np.random.default_rng(0), scan.readouts
    junk = [r.copy(100 * scans.white(random, (6, 20)), flags=flag(23)) for r in lines]
    scan.readouts = [readout for pair in zip(lines, junk) for readout in pair]


def with_a_dead_coil(scan):
    scan.change(lambda data: np.insert(data, 0, 0, axis=0))


def with_a_nearly_dead_coil(scan):
    random = np.random.default_rng(0)
    scan.change(lambda data: np.vstack([data, 1e-7 * scans.white(random, data[:1].shape)]))


def with_a_byte_order_mark_and_crlf(scan):
    return scan.stream(b"\xef\xbb\xbf" + scan.xml().replace(b"\n", b"\r\n"))


def with_namespace_prefixes(scan):
    return scan.stream(re.sub(rb"<(/?)(?=\w)", rb"<\1m:", scan.xml()).replace(b"xmlns", b"xmlns:m"))


def with_elements_reversed(scan):
    def reverse(value):
        if isinstance(value, list):
            return [reverse(item) for item in value]
        return {k: reverse(value[k]) for k in reversed(value)} if isinstance(value, dict) else value

    scan.header = reverse(scan.header)


def as_hdf5(scan):
    return scan.hdf5("exam")


@pytest.fixture(scope="module")
def plain(daemon):
    return functools.cache(lambda name: run(daemon, make(**SCANS[name])).pixels)


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize(
    "rewrite",
    [shuffled, counters_from_three, with_navigators, with_a_dead_coil, with_a_nearly_dead_coil],
)
def test_equivalent_acquisitions_give_the_same_image(daemon, plain, name, rewrite):
    scan = make(**SCANS[name])
    rewrite(scan)
    assert error(run(daemon, scan).pixels, plain(name)) < 1e-5


@pytest.mark.parametrize(
    "write",
    [with_a_byte_order_mark_and_crlf, with_namespace_prefixes, with_elements_reversed, as_hdf5],
)
def test_equivalent_files_give_the_same_image(daemon, plain, write):
    scan = make(**SCANS["whitened"])
    assert np.array_equal(run(daemon, write(scan) or scan).pixels, plain("whitened"))


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize("factor", [1e-15, 1e12])
def test_the_scale_of_the_values_does_not_matter(daemon, plain, name, factor):
    pixels = run(daemon, make(**SCANS[name]).change(lambda data: data * factor)).pixels
    assert error(pixels / (1 if name == "whitened" else factor), plain(name)) < 2e-3


def draw(random):
    """Settings for scans.make."""
    is_volume = random.random() < 0.3
    reference = random.choice(["full", "embedded", "separate", "interleaved"])
    settings = {name: 2 for name in random.choice(COUNTS, 1 if is_volume else 2)}
    if reference == "interleaved":
        # Pooled lines show abrupt motion as a ghost.
        settings |= dict(repetitions=4, motion=0.1)
    if reference != "full":
        settings |= dict(acceleration=2, reference=reference)
    return settings | dict(
        size=(4, 24, 20) if is_volume else (32, 32),
        oversampling=(
            random.choice([1, 1.5, 2]),
            random.choice([1, 1.25]),
            random.choice([1, 1.2]) if is_volume else 1,
        ),
        noise_lines=random.choice([0, 4]),
        seed=random.integers(1000),
    )


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(10, 200))]
)
def test_dimensions_work_in_combination(daemon, seed):
    random = np.random.default_rng(seed)
    settings = draw(random)
    scan = make(**settings)
    random.shuffle(scan.readouts)
    images = run(daemon, scan).images()
    for number, (image, counters) in enumerate(zip(images, scan.counters, strict=True)):
        assert {name: image.head[name] for name in counters} == counters
        errors = [error(image.data, truth, settings["noise_lines"] > 0) for truth in scan.truth]
        assert errors[number] < 0.05 and errors[number] < min(errors) + 0.005, settings


def shepp_logan(path, *flags):
    command = ["ismrmrd_generate_cartesian_shepp_logan", "-m", "64", "-c", "6", "-o", path, *flags]
    subprocess.run(command, check=True, capture_output=True)
    return path.read_bytes()


def test_a_full_scan_equals_ismrmrds_own_reconstruction(daemon, tmp_path):
    ours = run(daemon, shepp_logan(tmp_path / "scan.h5")).pixels
    shutil.copy(tmp_path / "scan.h5", theirs := tmp_path / "theirs.h5")
    subprocess.run(["ismrmrd_recon_cartesian_2d", theirs], check=True, capture_output=True)
    with h5py.File(theirs) as file:
        assert error(ours, file["dataset/cpp/data"][:], fit_scale=True) < 1e-5


@pytest.mark.parametrize("flags", [("-w", "16", "-C"), ("-w", "0", "-k")])
def test_ismrmrds_accelerated_phantom_is_unaliased(daemon, tmp_path, flags):
    full = run(daemon, shepp_logan(tmp_path / "full.h5", "-n", "0")).pixels
    body = shepp_logan(tmp_path / "scan.h5", "-n", "0.005", "-a", "2", *flags)
    images = run(daemon, body).pixels
    assert len(images) == 2 and all(error(image, full, fit_scale=True) < 0.08 for image in images)
