"""Which satellite each of the correlator bank's channels is given to."""

from enum import IntEnum

from widelane.errors import InputError
from widelane.gnss.signals.identity import SatelliteId


class Role(IntEnum):
    """Which of a satellite's signals a channel follows. Only its own goes on to navigation."""

    OWN = 0
    TWIN = 1  # a second one, of unknown origin
    FALSE = 2  # a second one, from a spoofer's direction


class ChannelPool:
    """Hands out slots in the kernel's tables. Any slot may hold any satellite, and several one."""

    def __init__(self, size: int) -> None:
        self._holders: list[SatelliteId | None] = [None] * size
        self._in_use: list[int] | None = []  # as in_use() gives them, unless out of date

    def take(self, satellite: SatelliteId) -> int:
        """Give a free slot to a satellite."""
        if None not in self._holders:
            raise InputError(f"all {len(self._holders)} channels are in use")
        slot = self._holders.index(None)
        self._holders[slot], self._in_use = satellite, None
        return slot

    def free(self, slot: int) -> None:
        self._holders[slot] = self._in_use = None

    def slots_of(self, satellite: SatelliteId) -> list[int]:
        return [slot for slot, holder in enumerate(self._holders) if holder == satellite]

    def in_use(self) -> list[int]:
        """The taken slots in order of satellite, so that no result depends on who got which."""
        if self._in_use is None:
            taken = [(each.extended_prn, slot) for slot, each in enumerate(self._holders) if each]
            self._in_use = [slot for _, slot in sorted(taken)]
        return list(self._in_use)
