"""What navigation tells the channels that have lost their carriers.

The orbits give each satellite's own part of its Doppler. The rest is the receiver's velocity and
clock, which the channels that are still locked measure for all. The same goes for its rate.
"""

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.navigation.epoch import State
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.paths import TYPICAL_FLIGHT_S
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.tracking.aid import Aid, Carrier

# How far a channel's Doppler and its rate may be off, in metres and seconds, without and with
# phase lock; and how far the receiver's own may be from those of the last fix.
_DOPPLER_SIGMAS_MPS = (2.0, 0.3)
_RATE_SIGMAS_MPS2 = (1e3, 0.5)
_ACCELERATION_MPS2 = 5.0


def predict_carriers(
    carriers: dict[SatelliteId, Carrier],
    ephemerides: list[Ephemeris],
    *,
    state: State,
    age_s: float,
    gps_s: float,
    carrier_hz: float,
) -> dict[SatelliteId, Aid]:
    """An aid for each satellite of `ephemerides`, from a state that was true `age_s` ago."""
    velocity_mps = state.velocity_enu_mps @ state.position.enu_axes()
    steps_s = np.array([[-1.0], [0.0], [1.0]])
    track_m = state.position.ecef_m() + (age_s + steps_s) * velocity_mps
    satellites_m, _ = Orbits(ephemerides).at(gps_s - TYPICAL_FLIGHT_S + steps_s)
    towards_m = satellites_m - track_m[:, None]
    before_m, now_m, after_m = np.linalg.norm(towards_m, axis=2)
    geometry = np.column_stack([-towards_m[1] / now_m[:, None], np.ones(len(now_m))])

    hz_per_mps = -carrier_hz / LIGHT_MPS
    own = [carriers[each.satellite_id] for each in ephemerides]
    has_phase = np.array([each.has_phase for each in own], int)
    is_locked = np.array([each.is_locked for each in own])

    def refined(
        expected: np.ndarray, measured_hz: list[float], sigmas: tuple[float, float], prior: float
    ) -> np.ndarray:
        weighted = geometry.T * is_locked / np.take(sigmas, has_phase) ** 2
        normal = weighted @ geometry + np.eye(4) / prior**2
        change = np.linalg.solve(normal, weighted @ (np.array(measured_hz) / hz_per_mps - expected))
        return hz_per_mps * (expected + geometry @ change)

    dopplers_hz = refined(
        (after_m - before_m) / 2 + LIGHT_MPS * state.clock_drift,
        [each.doppler_hz for each in own],
        _DOPPLER_SIGMAS_MPS,
        _ACCELERATION_MPS2 * (age_s + 0.1),
    )
    rates_hz_s = refined(
        after_m - 2 * now_m + before_m,
        [each.rate_hz_s for each in own],
        _RATE_SIGMAS_MPS2,
        _ACCELERATION_MPS2,
    )
    aids = map(Aid, dopplers_hz.tolist(), rates_hz_s.tolist())
    return {each.satellite_id: aid for each, aid in zip(ephemerides, aids)}
