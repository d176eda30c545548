"""How every picture is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO


@contextmanager
def png_figure(file: BinaryIO, width_in: float, height_in: float, title: str = "") -> Iterator[Any]:
    """A Matplotlib figure that is saved at the end. It needs no display, and suits any thread."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width_in, height_in), dpi=100, layout="constrained")
    if title:
        figure.suptitle(title, parse_math=False)
    yield figure
    figure.savefig(file, format="png")
