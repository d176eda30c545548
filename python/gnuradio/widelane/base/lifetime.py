"""GNU Radio does not own its Python blocks, and crashes if one is collected. This keeps them."""

import sys
from collections import Counter
from typing import Any

from gnuradio import gr  # type: ignore[attr-defined]

running: set[Any] = set()  # a block that is disconnected under lock() runs on until unlock()


def note_connection(block: Any) -> None:
    """Have a flowgraph hold the block while it has an edge there.

    GNU Radio's connect methods call to_basic_block(), and offer no other hook.
    """
    frame: Any = sys._getframe(2)
    while frame.f_globals.get("__name__") == gr.hier_block2.__module__:
        names, frame = frame.f_locals, frame.f_back
        if "func" in names and names["self"] is not block:
            between = names.get("points", ())[1:-1]
            edges = 1 + any(block is (p[0] if isinstance(p, tuple | list) else p) for p in between)
            held = vars(names["self"]).setdefault("_widelane_blocks", Counter())
            held[block] += -edges if "disconnect" in names["func"].__name__ else edges
            if held[block] <= 0:
                del held[block]
