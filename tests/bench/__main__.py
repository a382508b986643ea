"""Benchmarks of the programs in the build folder ($HSSRECON_BUILD, or build/)."""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "clients/python"), str(ROOT / "tests/system")]

import against_bart  # noqa: E402
import cluster  # noqa: E402
import matrix  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser("python3 tests/bench", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("bart", against_bart), ("matrix", matrix), ("cluster", cluster)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.add_argument("--runs", type=int, default=3, help="after the first (default 3)")
        command.add_argument("--csv", type=Path, help="also write the figures to this file")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    arguments.run(arguments)


main()
