"""One daemon against two nodes, each pinned to a core, and what a plane costs in transit."""

import argparse
import contextlib
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import broker
import scans
import service
from cases import Size, simulate, to_mrd
from rig import CORES, seconds
from table import Table

# The workers of each node. The first takes the job.
LAYOUTS = {"one": (1,), "two": (1, 1), "owner+two": (0, 1, 1)}
COLUMNS = ("seconds", "speed-up", "MB out", "MB back", "owner ms", "broker ms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    size = Size(256, 256, 1, 8, 64)
    parser.add_argument("--size", type=Size.parse, default=size, help=f"default {size}")
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="default all")


def _cpu_seconds(process: Any) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def _cluster(workers: tuple[int, ...]) -> Iterator[tuple[Any, Any]]:
    """The owner and the broker. Only nodes with a worker are pinned."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = broker.Broker(folder)
        stack.callback(server.close)
        server.start()
        flags = ["--nats", server.url] if len(workers) > 1 else []
        cores, nodes = iter(CORES), []
        for number, count in enumerate(workers):
            pinned = ["taskset", "--cpu-list", str(next(cores))] if count else []
            node = service.Daemon(folder / str(number), "--workers", count, *flags, prefix=pinned)
            stack.callback(node.stop)
            nodes.append(node.start())
        if flags:
            broker.await_link(*nodes)
        yield nodes[0], server


def _measure(workers: tuple[int, ...], scan: bytes, runs: int) -> tuple[float, list[float]]:
    """The median seconds of a job, and the last four columns for a whole job."""
    with _cluster(workers) as (owner, server):

        def totals() -> list[float]:
            node = broker.itself(owner) if len(workers) > 1 else {}
            traffic = [node.get(name, 0) / 1e6 for name in ("bytes_sent", "bytes_received")]
            return traffic + [1e3 * _cpu_seconds(each.process) for each in (owner, server)]

        owner.run(scan)
        before = totals()
        median = statistics.median(seconds(lambda: owner.run(scan)) for _ in range(runs))
        return median, [(end - start) / runs for start, end in zip(before, totals())]


def run(arguments: argparse.Namespace) -> None:
    size = arguments.size
    mask = scans.regular_mask((size.z, size.y), 4, 24)
    scan = to_mrd(simulate(size) * mask[..., None])
    planes = size.slices * (size.x if size.z > 1 else 1)
    print(f"{size} at R=4. Bytes and CPU time are for each of its {planes} planes.")
    table = Table(dict.fromkeys(("nodes", *COLUMNS), 10), arguments.csv)
    alone = None
    for layout in arguments.layout or LAYOUTS:
        median, costs = _measure(LAYOUTS[layout], scan, arguments.runs)
        alone = median if layout == "one" else alone
        table.add(layout, median, alone and alone / median, *(cost / planes for cost in costs))
