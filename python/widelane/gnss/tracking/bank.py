"""Tracks satellites on every element, and forms a beam towards each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.weights import check_vector
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.rows import Gatherer, Streams, as_rows, cut
from widelane.errors import InputError, check_count, check_range
from widelane.gnss.acquisition.detection import SAME_PEAK_CHIPS, Detection
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.defence import Defence, Defender
from widelane.gnss.frontend.repairs import Repairer, Repairs, check_repairs
from widelane.gnss.frontend.spacetime import SpaceTime
from widelane.gnss.scouting.spoofers import MOST_SPOOFERS
from widelane.gnss.signals.catalogue import SignalChoice, choose_signals
from widelane.gnss.signals.identity import BY_EXTENDED_PRN, SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.aid import Aid, Carrier, apply_aid, carrier_of
from widelane.gnss.tracking.code_times import CodeTime, code_time
from widelane.gnss.tracking.correlations import Correlations, Terms, nothing
from widelane.gnss.tracking.loops import Loops, spacing_chips, write_loops
from widelane.gnss.tracking.pipeline import Pipeline
from widelane.gnss.tracking.pool import Role
from widelane.gnss.tracking.satellite import Satellite, describe, unit_rms
from widelane.gnss.tracking.tables import TWIN_CHANNELS
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.gnss import BEAMFORMER, MAX_DOPPLER_HZ, SIGNAL, TAPS

BEAMFORMERS = BEAMFORMER.choices
MOST_SAMPLES = 2**53  # a float64 counts exactly this far

_GPU_WINS_FROM_SPS = 40e6  # over all elements; below this the CPU is done before a GPU has started

# How many periods' worth of evidence a channel's first steering vector counts as.
_GIVEN_STEERING_PERIODS = 20  # those of a search
_UNKNOWN_STEERING_PERIODS = 4
_LARGEST_DOPPLER_HZ = 1.5 * MAX_DOPPLER_HZ.high  # a search near a known Doppler may pass the limit
_SILENT_BLOCKS = 3  # either side of a jump, for the filter to empty


def taps_for(beamformer: str, taps: int) -> int:
    """Without a beamformer the receiver stands for an unprotected one, and chooses no defence."""
    return 1 if beamformer == "none" and TAPS.check(taps) == 0 else taps


class CorrelatorBank:
    """Follows up to 64 satellites in one band: early, prompt and late on each element and beam.

    Samples are taken in blocks of a millisecond, fixed by sample index. A change to the channels
    applies from the block that holds the next sample. Sixteen satellites can have a second channel
    each, for another signal with their code. Methods and records name a satellite by its extended
    PRN, which for GPS and QZSS is the PRN, for Galileo 300 more, and for BeiDou 400 more.

    Args:
        rate_hz: The sample rate.
        elements: The number of antenna elements.
        beamformer: "mvdr", "applebaum", "power-inversion", or "none" for the first element alone.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        loops: The settings of the tracking loops, if not the default ones.
        signal: The signals to track, or their names joined by commas.
        device: "auto", "cpu" or "cuda".
        threads: For the CPU kernels; results do not depend on it.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        beamformer: str = BEAMFORMER.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        loops: Loops | None = None,
        signal: SignalChoice = SIGNAL.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.signals = choose_signals(signal, rate_hz)
        self.band = band = Band.centred_on(self.signals, rate_hz=rate_hz, elements=elements)
        self.rate_hz, self.elements = band.rate_hz, band.elements
        self.block_samples = band.block_samples
        threads = check_threads(threads)
        is_heavy = band.rate_hz * band.elements >= _GPU_WINS_FROM_SPS
        self.device = choose_device(device, gpu_is_faster=is_heavy)
        taps = taps_for(beamformer, taps)
        defender = Defender(band, self.signals.first, taps=taps, blanking=blanking, threads=threads)
        self._pipeline = Pipeline(band, self.signals, defender, self.device, threads)
        self._repairer = Repairer(Repairs())
        self._gatherer = Gatherer(self.block_samples)
        self._nulls: list[np.ndarray] = []
        self.set_beamformer(beamformer)
        self.set_loops(loops or Loops())

    @property
    def position(self) -> int:
        """The number of samples taken so far."""
        return self._pipeline.taken + self._gatherer.count

    @property
    def defence(self) -> Defence:
        """What is now done about jammers ahead of the beams."""
        return self._pipeline.defence

    @property
    def full_scale(self) -> float:
        """The samples' full scale, in the units of the correlations and their covariance."""
        return self._pipeline.full_scale

    @property
    def filter(self) -> SpaceTime | None:
        """The space-time filter and blanker, while there is one."""
        return self._pipeline.filter

    @property
    def repairs(self) -> Repairs:
        """The radio's faults that are being undone."""
        return self._repairer.repairs

    def set_repairs(self, repairs: Repairs) -> None:
        """Undo a radio's faults from the next sample on. A change drops all channels.

        Args:
            repairs: What a search has found wrong.
        """
        if check_repairs(repairs, self.band) == self.repairs:
            return
        if replace(repairs, one_antenna=self.repairs.one_antenna) == self.repairs:
            self._repairer.repairs = repairs  # the samples stay as they are
        else:
            self._repairer = Repairer(repairs)
            tables = self._pipeline.editable()
            for slot in tables.pool.in_use():
                tables.close_channel(slot)
            self.set_nulls([])
        self._pipeline.lookout.one_antenna = repairs.one_antenna
        self._pipeline.lookout.forget()

    def take_excised_share(self) -> float:
        """The share of time and frequency that has been excised since the last call."""
        excisor = self._pipeline.excisor
        return excisor.take_cut_share() if excisor else 0.0

    def set_beamformer(self, beamformer: str) -> None:
        """Change how all beams are formed.

        Args:
            beamformer: One of BEAMFORMERS.
        """
        self.beamformer = BEAMFORMER.check(beamformer)
        self._pipeline.editable().setup["method"] = BEAMFORMERS.index(beamformer)

    def set_loops(self, loops: Loops) -> None:
        """Change the loops of all channels.

        Args:
            loops: Their new settings.
        """
        tables = self._pipeline.editable()
        write_loops(tables.setup, loops)
        tables.set_spacings([spacing_chips(loops, each, self.rate_hz) for each in self.signals])
        self.loops = loops

    @property
    def nulls(self) -> list[np.ndarray]:
        """The signatures that set_nulls() was last given."""
        return list(self._nulls)

    def set_nulls(self, nulls: Sequence[ArrayLike]) -> None:
        """Make every beam null some signatures, but for the beams of false signals.

        Args:
            nulls: Up to two, each with a value for each element, up to a complex scale.
        """
        check_count("the number of nulls", len(nulls), 0, MOST_SPOOFERS)
        self._nulls = [self._vector("a null", each) for each in nulls]
        setup = self._pipeline.editable().setup
        setup["null_count"] = len(nulls)
        for index, null in enumerate(self._nulls):
            setup["nulls"].reshape(len(setup), MOST_SPOOFERS, -1)[:, index, : self.elements] = null

    def add(
        self,
        prn: int,
        *,
        doppler_hz: float,
        code_phase_chips: float,
        sample: int = 0,
        steering: ArrayLike | None = None,
        overlay_phase: int | None = None,
        role: Role = Role.OWN,
    ) -> None:
        """Start to track a satellite, or start again if it has a channel.

        Args:
            prn: The satellite's extended PRN.
            doppler_hz: Its Doppler, with which the code phase is carried to the present.
            code_phase_chips: How long after `sample` its code starts.
            sample: The index of the sample at which it was found.
            steering: How it reaches each element. Without this the channel starts by power
                inversion, and learns its steering vector from there.
            overlay_phase: That code period's place in the secondary code, if there is one. E1 and
                B1C find it by themselves; L5 and E5a take 0 if it is not given.
            role: Whether it is the satellite's own signal, or a second one beside that. A second is
                passed over if all the channels for those are taken.
        """
        satellite = self.signals.satellite(prn)
        signal = self.signals.senders[satellite]
        code_start, samples_per_chip = self._place_code(
            signal, doppler_hz, code_phase_chips, sample
        )
        check_count("overlay_phase", overlay_phase or 0, 0, signal.pattern_periods - 1)
        vector = None if steering is None else self._vector("steering", steering)

        self.drop(prn, role)
        if not self._has_room_for(role):
            return
        self._pipeline.defend(signal)
        channel = self._pipeline.editable().open_channel(satellite, doppler_hz)
        channel["role"] = role
        # The tuner's error is in the carrier's Doppler, and not in the code's.
        untrue_share = self.repairs.tuning_error_hz / signal.carrier_hz
        channel["code_drift_chips"] = -untrue_share * signal.slice_chips
        channel["samples_per_chip"] = samples_per_chip
        periods_ahead, channel["start"] = divmod(code_start, signal.slice_chips * samples_per_chip)
        if signal.pilot:  # periods are numbered from a start of its secondary code
            place = (
                (overlay_phase or 0) * signal.period_ms - int(periods_ahead)
            ) % signal.pattern_ms
            channel["first_period"] = channel["period"] = channel["place"] = place
        if overlay_phase is None and signal.period_ms > 1:
            channel["seeks_overlay"] = channel["edges"]["known"] = True
            channel["edges"]["last_period"] = signal.period_ms - 1
        if vector is None:
            channel["steering_periods"] = _UNKNOWN_STEERING_PERIODS
        else:
            channel["steering"][: self.elements] = vector
            channel["steering_periods"] = _GIVEN_STEERING_PERIODS

    def drop(self, prn: int, role: Role = Role.OWN) -> None:
        """Stop tracking a satellite, and free its channel.

        Args:
            prn: The satellite's extended PRN.
            role: Any but its own stands for its second channel.
        """
        for slot in self._slots_of(prn, role):
            self._pipeline.editable().close_channel(slot)

    def change_role(self, prn: int, old: Role, new: Role) -> None:
        """Give one of a satellite's channels another role. Any channel in its way is dropped.

        Args:
            prn: The satellite's extended PRN.
            old: The channel's role until now.
            new: Its role from now on.
        """
        slots = self._slots_of(prn, old)
        if slots and (old == Role.OWN) != (new == Role.OWN):
            self.drop(prn, new)
        if old == Role.OWN != new and not self._has_room_for(new):
            self.drop(prn)
        elif slots and old != new:
            self._pipeline.editable().channels["role"][slots] = new

    def locks(self, prn: int) -> dict[Role, bool]:
        """Whether each of a satellite's channels is locked.

        Args:
            prn: The satellite's extended PRN.
        """
        tables = self._pipeline.tables()
        channels = tables.channels[tables.pool.slots_of(self.signals.satellite(prn))]
        return {Role(each["role"]): carrier_of(each).is_locked for each in channels}

    def role_on(self, peak: Detection, sample: int) -> Role | None:
        """That of the channel which is locked to a peak, if any is.

        Args:
            peak: What a search has found.
            sample: The index of the search's first sample.
        """
        tables, signal = self._pipeline.tables(), self.signals.senders[peak.satellite_id]
        start, samples_per_chip = self._place_code(
            signal, peak.doppler_hz, peak.code_phase_chips, sample
        )
        for slot in tables.pool.slots_of(peak.satellite_id):
            channel = tables.channels[slot]
            into_code_chips = channel["place"] % signal.period_ms * signal.slice_chips
            apart_chips = (channel["start"] - start) / samples_per_chip - into_code_chips
            apart_chips = math.remainder(apart_chips, signal.code_chips)
            if abs(apart_chips) < SAME_PEAK_CHIPS and carrier_of(channel).is_locked:
                return Role(channel["role"])
        return None

    def set_weights(self, prn: int, weights: ArrayLike | None) -> None:
        """Override the beam of a satellite that is being tracked.

        Args:
            prn: The satellite's extended PRN.
            weights: One for each element, up to a complex scale. None lets the beam adapt again.
        """
        vector = None if weights is None else self._vector("weights", weights)
        for channel in self._channels_of(prn):
            channel["fixed_weights"] = vector is not None
            if vector is not None:
                channel["weights"][: self.elements] = vector

    def set_steering(self, prn: int, steering: ArrayLike) -> None:
        """Point a satellite's beam anew. Its strength and carrier phase carry on.

        Args:
            prn: The satellite's extended PRN.
            steering: How it reaches each element, up to a complex scale.
        """
        new = self._vector("steering", steering)
        for channel in self._channels_of(prn):
            old, weights = channel["steering"][: self.elements], channel["weights"][: self.elements]
            if response := np.vdot(weights, new):
                old[:] = new * (np.vdot(weights, old) / response)

    def carriers(self) -> dict[SatelliteId, Carrier]:
        """The state of each channel's carrier loop after the last whole block."""
        channels = self._pipeline.tables().channels_in_use()
        channels = channels[channels["role"] == Role.OWN]
        return {BY_EXTENDED_PRN[each["prn"]]: carrier_of(each) for each in channels}

    def code_times(self) -> dict[SatelliteId, CodeTime]:
        """What the channels know of when the next sample's signals were sent."""
        pipeline, times = self._pipeline, {}
        ahead_samples = self.position + pipeline.lag - pipeline.block_start
        channels = pipeline.tables().channels_in_use()
        for channel in channels[channels["role"] == Role.OWN]:
            satellite = BY_EXTENDED_PRN[channel["prn"]]
            signal, error_hz = self.signals.senders[satellite], self.repairs.tuning_error_hz
            if known := code_time(
                channel, signal, ahead_samples=ahead_samples, tuning_error_hz=error_hz
            ):
                times[satellite] = known
        return times

    def aid(self, prn: int, aid: Aid) -> None:
        """Tell a satellite's channel what its carrier should do while it cannot follow it.

        Args:
            prn: The satellite's extended PRN.
            aid: The Doppler now, and its rate.
        """
        check_range("doppler_hz", aid.doppler_hz, -_LARGEST_DOPPLER_HZ, _LARGEST_DOPPLER_HZ)
        check_range("rate_hz_s", aid.rate_hz_s, -_LARGEST_DOPPLER_HZ, _LARGEST_DOPPLER_HZ)
        for channel in self._channels_of(prn):
            apply_aid(aid, channel)

    def process(
        self, streams: Streams, *, lock_pages: bool = False, meanwhile: Callable[[], None] = nothing
    ) -> list[Correlations]:
        """Take the next samples, and return the batches that are ready.

        Args:
            streams: [element, sample], complex or as int16 pairs.
            lock_pages: Lets the GPU page-lock the rows' memory and read it in place, which is much
                faster. It is for ring buffers: the memory must live until unlock_pages().
            meanwhile: Other work, which must not use the bank. It may be called any number of
                times, while the GPU or other threads correlate.
        """
        rows = as_rows(streams, self.elements)
        self._gatherer.fill(cut(rows, 0, 0))  # this refuses a change of sample type
        rows = self._repairer.process(rows)
        lock_pages = lock_pages and all(map(np.may_share_memory, rows, streams))
        for blocks, is_callers_memory in self._gatherer.blocks(rows, most=len(rows[0])):
            self._pipeline.feed(blocks, Terms(lock_pages and is_callers_memory, meanwhile))
        return self._pipeline.take_ready()

    def skip(self, samples: int) -> list[Correlations]:
        """Coast across samples that never arrived. A long gap costs no more than a short one.

        Args:
            samples: How many are missing.
        """
        samples = check_count("samples", samples, 0, MOST_SAMPLES)
        if self.position == 0:
            raise InputError("a gap cannot come before the first sample")
        size = self.block_samples
        before = min(samples, _SILENT_BLOCKS * size - self._gatherer.count)
        jumped = max((samples - before) // size - _SILENT_BLOCKS, 0) * size
        if samples:
            self._repairer.restart()
        ready = self.process(self._gatherer.silence(before))
        if jumped:
            self._pipeline.jump(jumped)
        ready += self.process(self._gatherer.silence(samples - before - jumped))
        if samples:
            self._repairer.restart()
        return ready

    def drain(self) -> list[Correlations]:
        """Wait for every whole block so far, but one that excision holds, and return batches."""
        self._pipeline.release_first_look()
        self._pipeline.tables()
        return self._pipeline.take_ready()

    def flush(self) -> list[Correlations]:
        """Track to the last sample, at the end of the input."""
        if self._gatherer.count:
            self._pipeline.feed(self._gatherer.take(), Terms())
        self._pipeline.finish()
        return self.drain()

    def unlock_pages(self) -> None:
        """Let go of the memory that process() has page-locked."""
        self._pipeline.unlock_pages()

    def satellites(self) -> list[Satellite]:
        """The state of their own channels after the last whole block, in order of satellite."""
        return self.channels()[Role.OWN]

    def channels(self) -> dict[Role, list[Satellite]]:
        """As satellites(), for the channels of each role."""
        tables = self._pipeline.tables()
        channels = tables.channels_in_use()
        shapes = tables.setup["shape"][channels["signal"]]
        states = describe(channels, tables.covariances()[shapes], self.signals)
        roles = channels["role"].tolist()
        return {role: [s for s, own in zip(states, roles) if own == role] for role in Role}

    def covariance(self) -> np.ndarray:
        """That of the noise and interference in the elements' prompts, over the last 7 ms."""
        return self._pipeline.tables().covariance()

    def long_covariance(self) -> np.ndarray:
        """The same over the last 100 ms."""
        return self._pipeline.tables().long_covariance()

    def _place_code(
        self, signal: Signal, doppler_hz: float, code_phase_chips: float, sample: int
    ) -> tuple[float, float]:
        """Where a code starts, in samples from the present block, and the samples in a chip."""
        check_range("doppler_hz", doppler_hz, -_LARGEST_DOPPLER_HZ, _LARGEST_DOPPLER_HZ)
        check_range("code_phase_chips", code_phase_chips, 0, signal.code_chips)
        nominal_samples_per_chip = self.rate_hz / signal.chip_rate_hz
        true_share = (
            doppler_hz / signal.carrier_hz - self.repairs.tuning_error_hz / signal.carrier_hz
        )
        found_at = sample + self._pipeline.lag - self._pipeline.block_start
        code_start = found_at + code_phase_chips * nominal_samples_per_chip
        return code_start, nominal_samples_per_chip / (1 + true_share)

    def _has_room_for(self, role: Role) -> bool:
        tables = self._pipeline.tables()
        is_own = tables.channels["role"][tables.pool.in_use()] == Role.OWN
        if role == Role.OWN:
            return np.count_nonzero(is_own) < tables.own_channels
        return np.count_nonzero(~is_own) < TWIN_CHANNELS

    def _slots_of(self, prn: int, role: Role) -> list[int]:
        """That of a satellite's own channel, or of its second one, if it has it."""
        tables = self._pipeline.tables()
        slots = tables.pool.slots_of(self.signals.satellite(prn))
        return [s for s in slots if (tables.channels["role"][s] == Role.OWN) == (role == Role.OWN)]

    def _channels_of(self, prn: int) -> list[np.void]:
        """A view of a satellite's own channel, to be edited, if it has one."""
        channels = self._pipeline.editable().channels
        return [channels[slot] for slot in self._slots_of(prn, Role.OWN)]

    def _vector(self, name: str, values: ArrayLike) -> np.ndarray:
        return unit_rms(check_vector(name, values, self.elements)[None])[0]
