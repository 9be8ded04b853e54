"""The diagram formats that are no tables: DIPHA's, Ripser's and NumPy's."""

import io
import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsets.io.dialects import NUMBERS, is_comment
from jaxsets.io.files import quoted

DIPHA_MAGIC = struct.pack("<q", 8067171840)
DIPHA_HEADER = struct.Struct("<3q")
DIPHA_DIAGRAM = 2
DIPHA_BAR = np.dtype([("dimension", "<i8"), ("birth", "<f8"), ("death", "<f8")])

RIPSER_HEADING = re.compile(r"persistence intervals in dim ([0-9]{1,6}):", re.I)
# Its variant that finds representatives lists them after a colon.
RIPSER_BAR = re.compile(r"\[([^,]*+),([^,)]*+)\)(?::.*)?")


class Barcode(NamedTuple):
    """Bars as a file has them, not yet checked."""

    bars: np.ndarray
    dimensions: np.ndarray | None
    #: The line of each bar, in a text file.
    lines: np.ndarray | None = None
    #: The dimensions that were computed, where the format tells.
    computed: tuple[int, ...] | None = None


def from_dipha(data: bytes) -> Barcode:
    """Dimension ``-k - 1`` marks a class of dimension k that never dies."""
    if len(data) < DIPHA_HEADER.size:
        raise ValueError("It ends within its DIPHA header.")
    _, kind, count = DIPHA_HEADER.unpack_from(data)
    if kind != DIPHA_DIAGRAM:
        raise ValueError(f"It is a DIPHA file of type {kind}, and a diagram's is {DIPHA_DIAGRAM}.")
    if len(data) != DIPHA_HEADER.size + count * DIPHA_BAR.itemsize:
        raise ValueError(f"Its DIPHA header counts {count} bars, but it has {len(data)} bytes.")
    rows = np.frombuffer(data, DIPHA_BAR, offset=DIPHA_HEADER.size)
    essential = rows["dimension"] < 0
    bars = np.column_stack([rows["birth"], np.where(essential, np.inf, rows["death"])])
    return Barcode(bars, np.where(essential, ~rows["dimension"], rows["dimension"]))


def from_ripser(text: str) -> Barcode:
    """What comes before the first heading is Ripser's report on its input."""
    computed: list[int] = []
    rows = []
    for number, line in enumerate(map(str.strip, io.StringIO(text)), 1):
        if heading := RIPSER_HEADING.fullmatch(line):
            if int(heading[1]) in computed:
                raise ValueError(f"Line {number} starts dimension {heading[1]} a second time.")
            computed.append(int(heading[1]))
        elif line and not is_comment(line) and (computed or RIPSER_BAR.fullmatch(line)):
            bar = RIPSER_BAR.fullmatch(line)
            ends = [bar[1].strip(), bar[2].strip() or "inf"] if bar and computed else [""]
            if not all(NUMBERS["."].fullmatch(end) and end.isascii() for end in ends):
                raise ValueError(
                    f"Line {number} is {quoted(line)}, and not a bar such as [0.5,0.75) below a "
                    "line 'persistence intervals in dim 1:'."
                )
            rows.append((*map(float, ends), computed[-1], number))
    if not computed:
        raise ValueError("It has no line that is just 'persistence intervals in dim 1:'.")
    table = np.reshape(rows, (-1, 4))
    return Barcode(table[:, :2], table[:, 2], table[:, 3].astype(int), tuple(computed))


def from_npy(path: Path) -> Barcode:
    """Rows of (birth, death), or giotto-tda's (birth, death, dimension) without their padding."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # NumPy passes on whatever parsing a damaged header raises.
        raise ValueError(f"It is no .npy file of plain numbers: {error!s:.200}") from error
    rows = array[0] if array.ndim == 3 and len(array) == 1 else array
    if rows.dtype.kind not in "iuf" or rows.shape[1:] not in ((2,), (3,)):
        raise ValueError(
            f"It holds {array.dtype} {array.shape}, but one diagram is [n, 2] or [n, 3]. "
            "For a batch, use diagrams(numpy.load(path))."
        )
    rows = np.array(rows, np.float64)
    if rows.shape[1] == 2:
        return Barcode(rows, None)
    rows = rows[rows[:, 0] != rows[:, 1]]
    return Barcode(rows[:, :2], rows[:, 2])
