"""Figures, printed as they come."""

import csv
from pathlib import Path

Cell = str | int | float | None


class Table:
    """`widths` has each column's title and width. The CSV file is whole after every row."""

    def __init__(self, widths: dict[str, int], csv_path: Path | None) -> None:
        self._widths, self._csv_path = widths.values(), csv_path
        self._rows: list[list[str]] = []
        self.add(*widths)

    def add(self, *cells: Cell) -> None:
        texts = [f"{c:.3f}" if isinstance(c, float) else "" if c is None else str(c) for c in cells]
        line = " ".join(text.ljust(width) for text, width in zip(texts, self._widths))
        print(line.rstrip(), flush=True)
        self._rows.append(texts)
        if self._csv_path:
            with self._csv_path.open("w", newline="") as file:
                csv.writer(file).writerows(self._rows)
