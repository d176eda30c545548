"""GPS Navigation: the last of the receiver's three separate blocks."""

import math
import os
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from functools import partial

from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt, from_pdu
from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.gps.messages import FIX_PORTS, publish_fix, read_trust
from gnuradio.widelane.gps.parameters import as_navigation, as_position

from widelane import InputError
from widelane.array.geometry import check_elements
from widelane.errors import check_range
from widelane.gnss import Correlations, Navigator, Position
from widelane.safeguards import declare_inputs
from widelane.settings.gnss import ELEVATION_MASK_DEG, FIX_INTERVAL_S, SIGNAL


class gps_navigation(Block):
    """Turns a Correlator Bank's `correlations` into `fix`, `observations` and `nmea` messages.

    Args:
        rate_hz: The sample rate of the Correlator Bank.
        signal: The signals, as for the Correlator Bank.
        l5_rate_hz: The sample rate of a second Correlator Bank, for L5, whose messages come to
            the same port. The two must start together.
        fix_interval_s: The time between fixes, which fall on its multiples in GPS time.
        elevation_mask_deg: Satellites below this elevation are left out of a fix.
        start: UTC at the first sample, if the stream's `rx_time` tags do not give it.
        navigation_file: A RINEX navigation file, which spares the wait for ephemerides.
        near: Roughly the antenna's latitude, longitude and height, to help an assisted start.
        fixed_position: The antenna's surveyed latitude, longitude and height. With it, only the
            time is solved for, which one satellite gives.
    """

    _takes_last_messages = True

    def __init__(
        self,
        *,
        rate_hz: float,
        signal: str = SIGNAL.default,
        l5_rate_hz: float | None = None,
        fix_interval_s: float = FIX_INTERVAL_S.default,
        elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
        start: str | datetime | None = None,
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        fixed_position: Position | Sequence[float] = (),
    ) -> None:
        self._rates_hz = [rate_hz] if l5_rate_hz is None else [rate_hz, l5_rate_hz]
        self._make_engine = partial(
            Navigator,
            rate_hz=rate_hz,
            signal=signal,
            l5_rate_hz=l5_rate_hz,
            interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            start=as_start(start),
            navigation=as_navigation(navigation_file),
            near=as_position("near", near),
            fixed_position=as_position("fixed_position", fixed_position),
            observe=True,
        )
        self._begin()
        handlers = {"correlations": self._on_correlations}
        super().__init__("GPS Navigation", handlers=handlers, message_outputs=FIX_PORTS)
        declare_inputs(self, [navigation_file])

    def set_elevation_mask_deg(self, elevation_mask_deg: float) -> None:
        """Change the elevation mask while running.

        Args:
            elevation_mask_deg: Satellites below this elevation are left out of a fix.
        """
        self._later("mask", lambda: self._engine.set_elevation_mask(elevation_mask_deg))

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _on_correlations(self, message: Pmt) -> None:
        fields, payload = from_pdu(message)
        band = len(self._rates_hz) - 1 if fields.text("band", "L1") == "L5" else 0
        rate_hz = fields.number("rate_hz", self._rates_hz[band])
        if not math.isclose(rate_hz, self._rates_hz[band]):
            raise InputError(f"its rate is {rate_hz:g} Hz, not {self._rates_hz[band]:g}")
        elements = check_elements(fields.integer("elements"))
        batch = Correlations.unpack(payload, elements, fields.integer("end_sample"))
        if "clock_s" in fields and band == 0:
            fraction_s = fields.number("clock_fraction_s", 0.0)
            check_range("clock_fraction_s", fraction_s, 0, 1)
            self._engine.set_radio_clock(fields.integer("clock_s") + Fraction(fraction_s), sample=0)
        self._engine.set_trust(read_trust(fields), band)
        for fix in self._engine.process(batch.records, batch.end_sample, band):
            publish_fix(self._publish, fix)

    def _flush(self) -> None:
        for fix in self._engine.flush():
            publish_fix(self._publish, fix)
