"""What navigation keeps for each band: its channels, their times, and how far they have come."""

from typing import Any, NamedTuple

from widelane.earth.position import Position
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.measuring.channels import ChannelReading, Channels
from widelane.gnss.measuring.reading import Reading
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.navigation.clock import Clock
from widelane.gnss.navigation.epoch import Measurement
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.navigation.timing import Timer
from widelane.gnss.orbits.paths import typical_flight_s
from widelane.gnss.orbits.time import WEEK_MS, nearest
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import SatelliteId

# From the zenith to the horizon is 19 ms, and an eccentric orbit or a clock that is off adds more.
_FLIGHT_SPREAD_MS = 40
_LOOK_AHEAD_S = 0.05  # for a break just before the epoch to show, and for Dopplers without lag


class Timed(NamedTuple):
    """The channels that agree on when their periods left, and a rough time of arrival."""

    clock_ms: int
    transmit_ms: dict[SatelliteId, int]


class BandInput:
    """One band's part of each epoch.

    Attributes:
        trust: What the tests of its signals allow.
        end_sample: All its records before this sample have come.
        readings: Those of the present epoch that `trust` allows.
    """

    def __init__(
        self,
        signals: SignalSet,
        rate_hz: float,
        broadcast: Broadcast,
        near: Position | None,
        *,
        is_fixed: bool,
    ) -> None:
        self.signals, self.rate_hz, self._broadcast = signals, rate_hz, broadcast
        self.channels = Channels(signals, rate_hz)
        self.timer = Timer(signals, broadcast, near, is_fixed=is_fixed)
        self.trust, self.end_sample, self.has_ended = Trust(), 0, False
        self.readings: dict[SatelliteId, ChannelReading] = {}
        self._look_ahead = round(_LOOK_AHEAD_S * rate_hz)

    @property
    def end_s(self) -> float:
        return self.end_sample / self.rate_hz

    def has_reached(self, time_s: float) -> bool:
        """Whether an epoch's records have come, and those of the look-ahead unless none will."""
        wait = 0 if self.has_ended else self._look_ahead
        return int(time_s * self.rate_hz) + wait <= self.end_sample

    def next_record_s(self) -> float:
        """Until when it is known to have nothing more."""
        wait = 0 if self.has_ended else self._look_ahead
        return self.channels.next_sample(self.end_sample - wait) / self.rate_hz

    def advance(self, time_s: float, clock: Clock) -> None:
        """Read the frames up to an epoch, and then the channels."""
        if not self.has_reached(time_s):  # it has ended before the other band
            self.readings = {}
            return
        whole, fraction = divmod(time_s * self.rate_hz, 1)
        sample, trust = int(whole), self.trust
        look_ahead = min(self._look_ahead, self.end_sample - sample)
        # A period that ends within a sample of the epoch may not have been reported yet.
        for satellite, frame in self.channels.advance(sample - 1, look_ahead, time_s):
            if trust.allows(satellite):
                signal = self.signals.senders[satellite]
                self._broadcast.read(satellite, signal, frame, time_s, clock.date_s(time_s))
        readings = self.channels.read(time_s, sample, fraction, is_spoofed=trust.may_leak)
        self.readings = {key: each for key, each in readings.items() if trust.allows(key)}
        self.timer.follow(trust, time_s)

    def measure(
        self, healthy: dict[SatelliteId, ChannelReading]
    ) -> tuple[int, dict[SatelliteId, Measurement]] | None:
        """A rough time, and the timed channels that have a valid orbit and agree on it, if any."""
        measurements = {}
        for satellite, (framer, reading) in healthy.items():
            ephemeris = self._broadcast.ephemeris(satellite, self.signals.senders[satellite])
            if ephemeris and (week_ms := framer.transmit_ms(reading.period)) is not None:
                transmit_ms = int(nearest(week_ms, WEEK_MS, 1000 * ephemeris.toe))
                if ephemeris.covers(transmit_ms / 1000):
                    measurements[satellite] = Measurement(reading, transmit_ms, ephemeris)
        timed = self._agreeing({key: each.transmit_ms for key, each in measurements.items()})
        return timed and (timed.clock_ms, {key: measurements[key] for key in timed.transmit_ms})

    def timed(self, rough_s: float) -> Timed | None:
        """The channels that have their time, with or without an orbit, at about a GPS time."""
        return self._agreeing(
            {
                satellite: int(nearest(week_ms, WEEK_MS, 1000 * rough_s))
                for satellite, (framer, reading) in self.readings.items()
                if (week_ms := framer.transmit_ms(reading.period)) is not None
            }
        )

    def observe(
        self,
        satellite: SatelliteId,
        reading: Reading,
        transmit_ms: int,
        clock: Clock,
        **of_fix: Any,
    ) -> Observation:
        """A reading against the receiver's clock. `of_fix` are the fields that only a fix tells."""
        observer, clock_ms = self.channels.observers[satellite], clock.observing_ms
        range_m = reading.pseudorange_m(clock_ms - transmit_ms)
        return Observation(
            system=satellite.system,
            prn=satellite.number,
            signal=self.signals.senders[satellite].name,
            pseudorange_m=range_m,
            doppler_hz=reading.doppler_hz,
            carrier_cycles=observer.phase_cycles(reading, range_m, clock_ms - clock.elapsed_ms),
            cn0_dbhz=reading.cn0_dbhz,
            lock_s=reading.lock_s,
            half_cycle_resolved=observer.framer.inverted is not None,
            **of_fix,
        )

    def _agreeing(self, transmit_ms: dict[SatelliteId, int]) -> Timed | None:
        if not transmit_ms:
            return None
        orbits = self._broadcast.ephemerides
        arrivals_ms = {
            key: ms + round(1000 * typical_flight_s(key.system, orbits.get(key)))
            for key, ms in transmit_ms.items()
        }
        clock_ms = sorted(arrivals_ms.values())[len(arrivals_ms) // 2]
        agreeing = [
            key for key, ms in arrivals_ms.items() if abs(ms - clock_ms) <= _FLIGHT_SPREAD_MS
        ]
        return Timed(clock_ms, {key: transmit_ms[key] for key in agreeing})
