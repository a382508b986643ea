"""`hssrecon compare`."""

import csv

import numpy as np
import pytest
import scans
from client_helpers import Program
from PIL import Image

FILES = ("a.mrd", '=b,"c".h5')
GRID = ("--methods=zero-filled,fast", "--masks=uniform,poisson", "--accelerations=2,2.5")


@pytest.fixture
def cli(tmp_path):
    (tmp_path / FILES[0]).write_bytes(scans.make((64, 64)).stream())
    (tmp_path / FILES[1]).write_bytes(scans.make((64, 64), noise=0.01).hdf5())
    return Program(tmp_path, tmp_path.parent / "cache")


def records(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_table_csv_and_picture_agree(cli, tmp_path):
    table = cli("compare", *FILES, *GRID, "-o", "all.csv", "-o", "all.png").stdout
    runs = records(tmp_path / "all.csv")
    assert [run["file"] for run in runs[::8]] == ["a.mrd", './=b,"c".h5']
    assert [(run["mask"], run["acceleration"]) for run in runs[:8:2]] == [
        (mask, rate) for mask in ("uniform", "poisson") for rate in ("2", "2.5")
    ]
    psnr = np.reshape([float(run["psnr"]) for run in runs], (2, 4, 2))
    assert (psnr[..., 1] > psnr[..., 0]).all()
    assert table.split()[:4] == ["mask", "R", "zero-filled", "fast"]
    printed = [line.split()[1:] for line in table.splitlines() if "PSNR" in line]
    assert np.allclose(np.array(printed, float), psnr.mean(0), atol=0.0051)

    alone = cli.json("run", FILES[0], "--undersample=poisson:2.5", "-o", "one.png")["metrics"]
    for score in ("psnr", "ssim", "nmse"):
        assert float(runs[7][score]) == pytest.approx(alone[score], rel=1e-3)

    # Eight bands of three columns. In each, the last error picture is darker than zero filling's.
    picture = np.array(Image.open(tmp_path / "all.png"), float)[:, 6:]
    errors = picture.reshape(8, -1, 3, 262)[:, -262:].mean((1, 3))
    assert (errors[:, 2] < errors[:, 1]).all()


def test_a_failed_run_costs_only_its_cell(cli, tmp_path):
    (tmp_path / "two.mrd").write_bytes(scans.make((64, 64), coils=2).stream())
    flags = ("--methods=paper,zero-filled", "--masks=radial", "--accelerations=3", "--updates=2")
    done = cli("compare", "two.mrd", "a.mrd", *flags, "-o", "all.csv", "-o", "all.png", status=3)
    assert "1 of 4 runs failed" in done.stderr and "two.mrd, paper, radial:3" in done.stderr
    assert [bool(run["psnr"]) for run in records(tmp_path / "all.csv")] == [False] + [True] * 3
    paper, zero_filled = done.stdout.splitlines()[2].split()[1:]
    assert paper == "failed" and float(zero_filled) > 15


def test_a_volume_is_compared_and_an_unreadable_file_is_passed(cli, tmp_path):
    (tmp_path / "3d.mrd").write_bytes(scans.make((6, 40, 36), coils=2).stream())
    flags = ("--methods=zero-filled", "--masks=radial", "--accelerations=3", "-o", "all.png")
    absent, volume = cli.json("compare", "absent", "3d.mrd", *flags, status=6)["runs"]
    assert absent["error"]["code"] == "not_found" and absent["psnr"] is None
    assert volume["net_acceleration"] == pytest.approx(3, rel=0.1) and 0 < volume["ssim"] < 1


@pytest.mark.parametrize(
    "flag, cause",
    [
        ("--methods=fast,best", "'best'"),
        ("--masks=spiral", "'spiral:4'"),
        ("--accelerations=0.5", "'uniform:0.5'"),
        ("--method=fast", "--methods"),
        ("-oall.h5", ".csv and .png"),
    ],
)
def test_mistakes_are_named(cli, flag, cause):
    assert cause in cli("compare", "a.mrd", flag, status=2).stderr
