"""Writes each fuzz target's first inputs into FOLDER/TARGET."""

import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "system"))

import scans  # noqa: E402


def seeds():
    small = {"size": (4, 4), "coils": 1, "centre": 2}
    examples = [
        scans.make(**small),
        scans.make(**small, acceleration=2, reference="separate", slices=2),
        scans.make(**small, acceleration=2, reference="interleaved", repetitions=2),
        scans.make((2, 2, 2), 2, oversampling=(2, 1, 1), averages=2, noise_lines=1),
    ]
    examples[0].header["sequenceParameters"] = {"TR": 9, "TE": [2.5, 5], "flipAngle_deg": 15}
    examples[0].header["measurementInformation"]["measurementDependency"] = {
        "dependencyType": "Noise",
        "measurementID": "45407_1_2_99",
    }
    for scan in examples:
        yield "stream", scan.stream()
        yield "header", scan.xml()
    yield "stream", struct.pack("<HQQQ1s", 6, 0, 1, 1, b"?") + struct.pack(
        "<H28xHH8xI", 1026, 1, 1, 0
    )
    yield "stream", struct.pack("<HHH12x3H12xH162xQf", 1022, 1, 5, 1, 1, 1, 1, 0, 1.0)
    yield "header", examples[1].xml().decode().encode("utf-16")
    yield "header", examples[1].xml().replace(b"UTF-8", b"windows-1252").replace(b"Loop", b"\xdc")
    yield "options", b"method=paper\npriority=urgent\nlabel=a\nundersample=radial:4.5\nkspace"
    yield "options", b'{"parameters": {"method": "sake", "updates": 50, "complex": true}}'
    yield "configuration", b"workers = 2\nmemory-budget = 2G\nmrd-allow = 10.0.0.0/8, ::1\n"
    for example in (TESTS.parent / "etc").glob("*"):
        yield "configuration", example.read_bytes().replace(b"\n#", b"\n")


if __name__ == "__main__":
    for number, (target, seed) in enumerate(seeds()):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_bytes(seed)
