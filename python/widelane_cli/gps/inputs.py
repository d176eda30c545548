"""Opens the recordings of one band or of two, and plays them together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.gnss.signals.catalogue import SIGNALS, carriers_of, named_signals
from widelane.gnss.signals.signal import L1_HZ, L5_HZ, SLICE_S
from widelane.recording import Recording, files_holding
from widelane.settings.gnss import AUTO
from widelane_cli.common.options import open_input
from widelane_cli.common.output import note


@dataclass(frozen=True)
class BandFile:
    """A recording at the baseband of a carrier."""

    carrier_hz: float
    recording: Recording


def check_length(recording: Recording, samples: int | None) -> None:
    """Refuse an input that is too short to search. A stream's length is None until it ends."""
    if samples is not None and samples < recording.rate_hz * SLICE_S:
        raise InputError(f"the input's {samples} samples are less than one code period of 1 ms")


def open_bands(options: dict[str, Any]) -> list[BandFile]:
    """The bands that the inputs hold and the chosen signals lie in, L1 first."""
    if options["near"] and not options["nav"]:
        raise InputError("--near is used only with --nav")
    bands = []
    for carrier_hz, own in _options_by_band(options).items():
        recording = open_input(options | own, carrier_hz=carrier_hz)
        check_length(recording, recording.samples)
        if options["time"]:
            recording = recording.starting_at(options["time"])
        bands.append(BandFile(carrier_hz, recording))
    if len(bands) > 1 and (reason := _mismatch(*(band.recording for band in bands))):
        if options["signal"] != AUTO or options["l5_inputs"]:
            raise InputError(reason)
        note(f"L5 is left out: {reason}")
        return bands[:1]
    return bands


def _options_by_band(options: dict[str, Any]) -> dict[float, dict[str, Any]]:
    """For each band to be read, the sample options that it has in place of the general ones."""
    wanted, inputs = carriers_of(named_signals(options["signal"])), options["inputs"]
    if options["l5_inputs"]:
        if len(wanted) < 2:
            raise InputError(f"--l5 adds a second band, and {options['signal']} lies in one")
        own = {name: options[f"l5_{name}"] for name in ("inputs", "rate_hz", "if_hz")}
        if own["rate_hz"] is None:
            del own["rate_hz"]
        return {L1_HZ: {}, L5_HZ: own}
    if options["l5_rate_hz"] is not None or options["l5_if_hz"] is not None:
        raise InputError("--l5-rate and --l5-if are used only with --l5")

    # An IF that is given overrides what the metadata say of the band.
    holding = files_holding(inputs, [L1_HZ, L5_HZ]) if options["if_hz"] is None else {}
    is_all_told = {name for names in holding.values() for name in names} == set(inputs)
    held: dict[float, dict[str, Any]] = {
        hz: {"inputs": holding[hz]} for hz in wanted if is_all_told and holding[hz]
    }
    if options["signal"] != AUTO and len(held) < len(wanted) > 1:
        raise InputError(f"{options['signal']} lie in two bands: name L5's samples with --l5")
    return held or {wanted[0]: {}}


def _mismatch(l1: Recording, l5: Recording) -> str | None:
    if l1.channels != l5.channels:
        return f"L1 has {l1.channels} elements, and L5 has {l5.channels}"
    if not SIGNALS["l5"].fits(l5.rate_hz):
        return f"{l5.rate_hz / 1e6:g} Msps is too low a rate for L5"
    return None


def sample_type_of(bands: list[BandFile]) -> str:
    """One block's inputs all have one type."""
    return "sc16" if all(band.recording.sample_type == "sc16" for band in bands) else "fc32"


class TwoSources(gr.hier_block2):
    """Two Recording Sources as one, with the ports of the second after those of the first."""

    def __init__(self, bands: list[BandFile], on_live: Callable[[], None]) -> None:
        self._rates_hz = [band.recording.rate_hz for band in bands]
        self._sources = [
            blocks.recording_source(
                band.recording, sample_type=sample_type_of(bands), on_live=on_live
            )
            for band in bands
        ]
        channels = bands[0].recording.channels
        item_bytes = self._sources[0].output_signature().sizeof_stream_item(0)
        outputs = gr.io_signature(2 * channels, 2 * channels, item_bytes)
        super().__init__("Two Recordings", gr.io_signature(0, 0, 0), outputs)
        for index, source in enumerate(self._sources):
            for port in range(channels):
                self.connect((source, port), (self, index * channels + port))

    @property
    def samples(self) -> int:
        """Those played of the band that has come further, as samples of the first."""
        played_s = max(each.samples / hz for each, hz in zip(self._sources, self._rates_hz))
        return round(played_s * self._rates_hz[0])

    @property
    def first_read_s(self) -> float:
        return float(min(each.first_read_s for each in self._sources))

    def end_early(self) -> None:
        for source in self._sources:
            source.end_early()

    def raise_error(self) -> None:
        for source in self._sources:
            source.raise_error()
