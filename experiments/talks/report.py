"""What the experiments share: their options, and a table and a picture as their result."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

#: One dict for each row, from the columns' headings to the cells.
Table = list[dict[str, Any]]


def parser(description: str | None, *, small: bool = False) -> argparse.ArgumentParser:
    """A parser with ``--output``, and with ``--small`` for an experiment that takes minutes."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--output", type=Path, default=Path("results"), help="folder to write to")
    if small:
        options.add_argument("--small", action="store_true", help="a quick form, as in the tests")
    return options


def panels(rows: int, columns: int, size: float = 3.6, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes as a matrix."""
    inches = (1.15 * size * columns, size * rows)
    return plt.subplots(
        rows, columns, figsize=inches, layout="constrained", squeeze=False, **options
    )


def markdown(table: Table, digits: str) -> str:
    """The table, with its floats in the format ``digits``."""

    def line(cells: Sequence[Any]) -> str:
        texts = [format(c, digits) if isinstance(c, float | np.floating) else c for c in cells]
        return f"| {' | '.join(map(str, texts))} |\n"

    headings = list(table[0])
    rows = [[row.get(heading, "") for heading in headings] for row in table]
    return "".join(map(line, [headings, ["---"] * len(headings), *rows]))


def publish(folder: Path, name: str, figure: Figure, *tables: Table, digits: str = ".4g") -> None:
    """Print the tables, and write ``name.md`` and ``name.png``."""
    text = "\n".join(markdown(table, digits) for table in tables)
    print(text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text, encoding="utf-8")
    figure.savefig(folder / f"{name}.png", dpi=80)
    plt.close(figure)
    print(f"Saved {folder / name}.md and .png")
