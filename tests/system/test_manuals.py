"""The manual pages and the package's version keep in step with the programs."""

import re
import subprocess
from pathlib import Path

import pytest

from service import BUILD

SOURCE = Path(__file__).parents[2]
MANUALS = SOURCE / "docs/man"
FLAG = r"(?<![\w-])--([a-z][a-z0-9-]*)"


def output(program, *arguments):
    return subprocess.check_output([BUILD / program, *arguments], text=True)


def entries(page):
    """The headings of a page's tagged paragraphs, without their macros."""
    source = (MANUALS / page).read_text().replace("\\-", "-").replace("\\fP", "")
    return re.findall(r"^\.TP\n\.\w+ (.*)", source, re.MULTILINE)


def flags(text):
    return set(re.findall(FLAG, text))


@pytest.mark.parametrize("page", sorted(path.name for path in MANUALS.iterdir()))
def test_a_page_formats_without_warnings(page):
    command = ["groff", "-man", "-Tutf8", "-ww", "-z", MANUALS / page]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_the_clients_page_has_every_command_and_flag(daemon):
    commands = re.findall(r"^  ([a-z]+)  ", output("hssrecon", "--help"), re.MULTILINE)
    documented = entries("hssrecon.1")
    assert "submit" in commands and set(commands) <= {entry.split()[0] for entry in documented}

    offered = flags("".join(output("hssrecon", command, "--help") for command in commands))
    parameters = daemon.get("/v1/openapi.json")["paths"]["/v1/jobs"]["post"]["parameters"]
    job_options = {parameter.get("name", "").replace("_", "-") for parameter in parameters}
    assert offered - job_options <= flags(" ".join(documented)) <= offered


def test_the_daemons_pages_have_every_flag():
    keys = {entry.split()[0] for entry in entries("hssrecond.conf.5")}
    others = flags(" ".join(entries("hssrecond.8")))
    assert keys | others == flags(output("hssrecond", "--help"))


def test_the_package_has_the_programs_version():
    version = re.match(r"hssrecon \((.*)\)", (SOURCE / "debian/changelog").read_text())[1]
    assert output("hssrecon", "--version").split()[-1] == version
