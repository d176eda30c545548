"""Transport packets and their outer code: EN 300 744 clauses 4.3.1 and 4.3.2."""

import numpy as np

PACKET_BYTES = 188
PARITY_BYTES = 16  # of the Reed-Solomon code, which corrects half as many
CODED_BYTES = PACKET_BYTES + PARITY_BYTES
# The energy dispersal restarts with each group of packets, whose first sync byte is inverted.
GROUP_PACKETS = 8
SYNC = 0x47
INVERTED_SYNC = 0xB8
# The outer interleaver's twelve branches spread a packet over this many later ones.
INTERLEAVER_DELAY_PACKETS = 11
TRANSPORT_ERROR_FLAG = 0x80  # in a packet's second byte


def no_packets() -> np.ndarray:
    """An empty [packet, 188]."""
    return np.empty((0, PACKET_BYTES), np.uint8)


def join_packets(parts: list[np.ndarray]) -> np.ndarray:
    """One [packet, 188] from any number of them. A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([no_packets(), *parts])
