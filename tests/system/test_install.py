"""Each way to install the project gives programs that work with no checkout or build beside them.

The soak tests build the last commit from nothing, three times:
    make check PYTEST_FLAGS='-m soak -k test_install'
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import scans
import service

SOURCE = Path(__file__).parents[2]
JOBS = f"-j{len(os.sched_getaffinity(0))}"
# The make that runs these tests must not pass its flags and variables on to those that they run.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}


def run(folder, *command):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, **output)
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


@pytest.fixture
def check_main_job(tmp_path, start_daemon, monkeypatch):
    """Sends HDF5, which needs the helper, from the installed client to the installed daemon."""

    def check(prefix):
        monkeypatch.setattr(service, "BUILD", prefix / "bin")
        daemon = start_daemon("--config", prefix / "share/hssrecon/hssrecond.conf")
        scan = scans.make(acceleration=2)
        (tmp_path / "scan.h5").write_bytes(scan.hdf5())
        submit = ["submit", "--url", daemon.url, "scan.h5", "-o", "result.mrd"]
        run(tmp_path, prefix / "bin/hssrecon", *submit)
        (image,) = scans.read_images((tmp_path / "result.mrd").read_bytes())
        assert scans.error(image.data, scan.truth[0]) < 0.05
        assert b"<title>hssrecon</title>" in daemon.get("/")

    return check


def test_make_install_works_and_spares_the_configuration(tmp_path, check_main_job):
    build, root = service.BUILD, tmp_path / "root"
    run(build, "make", "install", f"DESTDIR={root}")
    (unit,) = root.rglob("hssrecond.service")
    ((program, configuration),) = re.findall(r"ExecStart=/(\S+) --config /(\S+)", unit.read_text())
    check_main_job((root / program).parents[1])

    (root / configuration).write_text("workers = 1\n")
    run(build, "make", "install", f"DESTDIR={root}")
    run(build, "make", "uninstall", f"DESTDIR={root}")
    assert [path for path in root.rglob("*") if path.is_file()] == [root / configuration]
    assert (root / configuration).read_text() == "workers = 1\n"


def clone(folder):
    run(folder, "git", "clone", SOURCE, "clone")
    run(folder / "clone", "autoreconf", "-i")
    return folder / "clone"


def unpacked_tarball(folder):
    checkout = clone(folder)
    run(checkout, "./configure")
    run(checkout, "make", "dist")
    (tarball,) = checkout.glob("hssrecon-*.tar.gz")
    run(folder, "tar", "xf", tarball)
    shutil.rmtree(checkout)
    return folder / tarball.name.removesuffix(".tar.gz")


@pytest.mark.soak
@pytest.mark.parametrize("obtain", [clone, unpacked_tarball])
def test_an_installation_from_source_runs(tmp_path, check_main_job, obtain):
    source = obtain(tmp_path)
    run(source, "./configure", f"--prefix={tmp_path / 'prefix'}")
    run(source, "make", JOBS)
    run(source, "make", "install")
    shutil.rmtree(source)
    check_main_job(tmp_path / "prefix")


@pytest.mark.soak
def test_the_debian_package_runs(tmp_path, check_main_job):
    source = unpacked_tarball(tmp_path)
    run(source, "dpkg-buildpackage", "-us", "-uc", "-b")
    shutil.rmtree(source)
    (package,) = tmp_path.glob("hssrecon_*.deb")
    run(tmp_path, "dpkg-deb", "--raw-extract", package, "root")
    check_main_job(tmp_path / "root/usr")
    # dpkg removes or replaces only what a package holds.
    assert not (tmp_path / "root/etc").exists() and not (tmp_path / "root/var").exists()
