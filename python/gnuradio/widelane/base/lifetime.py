"""Keeps Python blocks alive for as long as GNU Radio uses them.

A flowgraph owns only the C++ half of a Python block. If Python collects the other half, as it would
after `tb.connect(widelane.x(...), ...)`, the program crashes. GNU Radio does not tell a block that
it has been connected, so importing this module wraps the connect and disconnect methods of
`gr.hier_block2`, from which `gr.top_block` inherits. A flowgraph then lists a Python block once for
each edge that the block has there, and the list is freed with the flowgraph.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import pairwise
from typing import Any

from gnuradio import gr  # type: ignore[attr-defined]

# A block that is disconnected under lock() runs on until unlock(), so each is also held from its
# start() to its stop().
running: set[Any] = set()

# A hierarchical block is held for the sake of the Python blocks inside it.
_PYTHON_BLOCKS = (gr.sync_block, gr.hier_block2)
_EdgeEnds = Callable[[Sequence[Any]], Sequence[Any]]


def _stream_edge_ends(points: Sequence[Any]) -> Sequence[Any]:
    """connect(a, b, c) makes two edges, and b is an end of both. connect(a) adds a lone block."""
    if len(points) == 1:
        return points
    return [end for edge in pairwise(points) for end in edge]


def _message_edge_ends(arguments: Sequence[Any]) -> Sequence[Any]:
    """msg_connect() makes one edge. The names of its ports are no blocks, and so are ignored."""
    return arguments


def _python_blocks(graph: Any, ends: Sequence[Any]) -> list[Any]:
    """The blocks at these ends, each of which is a block or a (block, port) pair."""
    blocks = [end[0] if isinstance(end, tuple | list) and end else end for end in ends]
    return [block for block in blocks if isinstance(block, _PYTHON_BLOCKS) and block is not graph]


def _held_by(graph: Any) -> list[Any]:
    return vars(graph).setdefault("widelane_held_blocks", [])


def _holding(connect: Callable[..., None], edge_ends: _EdgeEnds) -> Callable[..., None]:
    @wraps(connect)
    def hold_and_connect(graph: Any, *arguments: Any, **keywords: Any) -> None:
        # The blocks are held first, because a call that fails may have made some of its edges.
        _held_by(graph).extend(_python_blocks(graph, edge_ends([*arguments, *keywords.values()])))
        connect(graph, *arguments, **keywords)

    return hold_and_connect


def _releasing(disconnect: Callable[..., None], edge_ends: _EdgeEnds) -> Callable[..., None]:
    @wraps(disconnect)
    def disconnect_and_release(graph: Any, *arguments: Any, **keywords: Any) -> None:
        disconnect(graph, *arguments, **keywords)
        held = _held_by(graph)
        for block in _python_blocks(graph, edge_ends([*arguments, *keywords.values()])):
            if block in held:  # it is not if the edge was made before this module was imported
                held.remove(block)

    return disconnect_and_release


gr.hier_block2.connect = _holding(gr.hier_block2.connect, _stream_edge_ends)
gr.hier_block2.disconnect = _releasing(gr.hier_block2.disconnect, _stream_edge_ends)
gr.hier_block2.msg_connect = _holding(gr.hier_block2.msg_connect, _message_edge_ends)
gr.hier_block2.msg_disconnect = _releasing(gr.hier_block2.msg_disconnect, _message_edge_ends)
