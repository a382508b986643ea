"""The benchmarks run, on sizes that take no time."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
import scans
from service import BUILD, PATIENCE

BENCH = Path(__file__).resolve().parents[1] / "bench"


def bench(tmp_path, *arguments):
    figures = tmp_path / "figures.csv"
    command = [sys.executable, BENCH, *arguments, "--runs=1", "--csv", figures]
    done = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE)
    assert done.returncode == 0, done.stderr
    with figures.open() as file:
        return list(csv.DictReader(file)), done.stderr


def test_bart_and_the_daemon_get_the_same_scans(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/full.h5").write_bytes(scans.make((40, 64), coils=4).hdf5())
    (tmp_path / "own/notes.txt").write_text("not a scan")
    (row,), log = bench(tmp_path, "bart", tmp_path / "own", "--undersample=uniform:2")
    assert row["size"] == "40x64x1x4" and "skipped notes.txt" in log
    assert float(row["PSNR"]) > 35 and float(row["BART PSNR"]) > 30


def test_the_matrix_takes_each_input_by_each_route(tmp_path):
    rows, _ = bench(tmp_path, "matrix", "--only=inputs", "--size=24x24x1x2")
    assert {row["route"] for row in rows} == {"http", "tcp", "submit", "run"}
    assert {row["input"] for row in rows} == {"ismrmrd", "mrd", "fastmri", "cfl"}


@pytest.mark.soak
def test_the_whole_matrix(tmp_path):
    rows, _ = bench(tmp_path, "matrix", "--size=48x47x1x4")
    assert len({row["method"] for row in rows}) == 5 and len({row["output"] for row in rows}) == 6


@pytest.mark.soak
def test_an_iteration_is_timed_part_by_part():
    done = subprocess.run([BUILD / "tests/bench/iteration"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    parts = [line.split()[0] for line in done.stdout.splitlines()[2:]]
    assert parts == ["encoding", "ridge", "vectors"]
