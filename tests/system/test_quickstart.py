"""./quickstart on the programs that are already built, with stand-ins for Debian's tools."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import scans
from PIL import Image
from service import BUILD, PATIENCE

import hssrecon

QUICKSTART = Path(__file__).resolve().parents[2] / "quickstart"
SMALL_PHANTOM = '[ "$1" != phantom ] || set -- "$@" --size=48'
STAND_INS = {
    "dpkg-query": 'case " $MISSING " in *" $4 "*) exit 1;; esac; echo installed',
    "id": "echo 1000",
    "sudo": 'echo "$*" >>"$CALLS"; [ "$1" != install ] || cat >/dev/null',
    "make": 'echo "make $*" >>"$CALLS"',
}


@pytest.fixture
def quickstart(tmp_path):
    for folder in ("bin", "tmp", "a tree/build"):
        (tmp_path / folder).mkdir(parents=True)
    programs = {f"bin/{name}": text for name, text in STAND_INS.items()}
    programs["a tree/configure"] = 'echo "configure $*" >>"$CALLS"'
    for name in ("hssrecon", "hssrecond"):
        programs[f"a tree/build/{name}"] = f'{SMALL_PHANTOM}; exec "{BUILD.resolve() / name}" "$@"'
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    script = shutil.copy(QUICKSTART, tmp_path / "a tree")

    def start(*arguments, missing=""):
        settings = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": f"{tmp_path}/tmp"}
        settings |= {"CALLS": f"{tmp_path}/calls", "MISSING": missing, "BUILD_DIR": ""}
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [script, *arguments], cwd=tmp_path, env=os.environ | settings, text=True, **pipes
        )

    return start


def finish(process, status=0):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, err
    return out, err


def assert_cleaned_up(tmp_path, log):
    assert not list((tmp_path / "tmp").iterdir())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", re.search(r"127.0.0.1:(\d+)", log)[1]))


def test_demo_makes_a_picture_and_stops_its_daemon(quickstart, tmp_path):
    out, err = finish(quickstart("demo", missing="libpng-dev chromium"))
    assert Image.open(out.removeprefix("The image is ").strip()).size == (48, 48)
    assert "100%" in err
    assert_cleaned_up(tmp_path, err)
    calls = (tmp_path / "calls").read_text()
    assert re.search(r"apt-get install( -\S+)* libpng-dev\n", calls) and "systemctl" not in calls


def test_demo_takes_a_file_and_passes_on_its_refusal(quickstart, tmp_path):
    (tmp_path / "my scan.mrd").write_bytes(scans.make().stream())
    finish(quickstart("demo", "my scan.mrd"))
    assert Image.open(tmp_path / "a tree/build/demo.png").size == (48, 40)
    assert "apt-get" not in (tmp_path / "calls").read_text()
    (tmp_path / "empty").touch()
    out, err = finish(quickstart("demo", "empty"), status=3)
    assert not out
    assert_cleaned_up(tmp_path, err)
    assert "there is no file absent" in finish(quickstart("demo", "absent"), status=1)[1]


def test_test_passes_flags_and_leaves_no_service_enabled(quickstart, tmp_path):
    finish(quickstart("test", "--enable-werror", missing="nats-server chromium"))
    calls = (tmp_path / "calls").read_text()
    assert re.search(r"apt-get install( -\S+)* chromium nats-server\n", calls)
    assert "systemctl --quiet disable nats-server\n" in calls
    assert "configure --quiet --enable-werror\n" in calls and " check " in calls


def test_serve_runs_until_it_is_stopped(quickstart):
    process = quickstart("serve", "--listen", "127.0.0.1:0", "--workers", "3")
    try:
        url = next(found for line in process.stderr if (found := re.search(r"http://\S+", line)))
        assert hssrecon.Client(url[0]).metrics()["workers"]["total"] == 3
    finally:
        process.terminate()
    finish(process)
