"""Where each sweep of a scan was sent from and received."""

from typing import Any

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.spans import FARTHEST_M
from widelane.radar.common.values import REAL_KINDS
from widelane.radar.mmwave.geometry import centred, check_aperture


def _places_m(name: str, given: Any) -> np.ndarray:
    """[..., 3] from [..., 3], or from [..., 2] at z = 0."""
    try:
        values = np.atleast_2d(given)
    except ValueError:
        raise InputError(f"the {name} must all have x and y, or all x, y and z") from None
    if values.dtype.kind not in REAL_KINDS or values.shape[-1] not in (2, 3) or not values.size:
        raise InputError(f"the {name} must each be x, y and perhaps z, not {values.shape}")
    if not (np.abs(values) < FARTHEST_M).all():
        raise InputError(f"the {name} are not all finite")
    padding = [(0, 0)] * (values.ndim - 1) + [(0, 3 - values.shape[-1])]
    return np.pad(values.astype(float), padding)


class Antennas:
    """A head that stops at `positions_m` [..., 3]. Each of its transmitters has every receiver.

    `senders_m` and `receivers_m` are the offsets [channel, 3] from the head. `steps_m` is None
    unless the stops are an even grid.
    """

    def __init__(
        self, *, points: Any, step_m: Any, positions_m: Any, transmitters_m: Any, receivers_m: Any
    ) -> None:
        self.steps_m: tuple[float, float] | None = None
        if positions_m is None:
            points, self.steps_m = check_aperture(points, step_m)
            x_m, y_m = map(centred, points, self.steps_m)
            positions_m = np.stack(np.broadcast_arrays(x_m[:, None], y_m), axis=-1)
        self.positions_m = _places_m("positions", positions_m)
        if (transmitters_m is None) != (receivers_m is None):
            raise InputError("give both the transmitters and the receivers, or neither")
        if transmitters_m is None:
            transmitters_m = receivers_m = (0, 0)
        senders_m = _places_m("transmitters", transmitters_m).reshape(-1, 3)
        takers_m = _places_m("receivers", receivers_m).reshape(-1, 3)
        self.senders_m = np.repeat(senders_m, len(takers_m), axis=0)
        self.receivers_m = np.tile(takers_m, (len(senders_m), 1))
        self.channels = len(self.senders_m)
        self.is_level = not (senders_m[:, 2].any() or takers_m[:, 2].any())

    def ends_m(self) -> tuple[np.ndarray, np.ndarray]:
        """The transmitter and the receiver of every sweep, as [sweep, 3], channel by channel."""
        stops_m = self.positions_m.reshape(-1, 3)
        return (
            (self.senders_m[:, None] + stops_m).reshape(-1, 3),
            (self.receivers_m[:, None] + stops_m).reshape(-1, 3),
        )
