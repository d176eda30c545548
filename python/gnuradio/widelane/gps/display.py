"""QT GUI GPS Sink."""

from dataclasses import replace
from typing import Any

import numpy as np
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt
from gnuradio.widelane.gps.messages import read_observations
from gnuradio.widelane.gps.view import View, read_fix, read_status
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array.geometry import check_positions
from widelane.errors import check_count
from widelane.gnss.signals.signal import PRNS, as_signal

_TRAIL = 600


class qtgui_gps_sink(Block):
    """Shows the sky, C/N0, one beam's pattern, the jammers and the position.

    The pattern needs `positions_m`, and is of the beam for `prn`, or for 0 the strongest.
    """

    def __init__(self, *, positions_m: ArrayLike = (), prn: int = 0, signal: str = "l1ca") -> None:
        from gnuradio.widelane.gps.panels import Panels
        from PyQt5.QtWidgets import QApplication

        if QApplication.instance() is None:
            raise InputError("QT GUI GPS Sink needs a flowgraph whose Generate Options are QT GUI")
        positions = check_positions(positions_m) if np.size(positions_m) else None
        self._widget = Panels(positions, as_signal(signal).carrier_hz)
        self.set_prn(prn)
        self._begin()
        handlers = {"fix": self._on_fix, "observations": self._on_sky, "status": self._on_status}
        super().__init__("QT GUI GPS Sink", handlers=handlers)

    def qwidget(self) -> Any:
        return self._widget

    def set_prn(self, prn: int) -> None:
        self._widget.prn = check_count("prn", prn, 0, PRNS[-1])

    def _begin(self) -> None:
        self._widget.view = View()

    def _show(self, **changes: Any) -> None:
        """A view is never changed, only replaced, since the GUI's thread may be drawing it."""
        self._widget.view = replace(self._widget.view, **changes)

    def _on_fix(self, message: Pmt) -> None:
        fix = read_fix(message)
        self._show(fixes=(*self._widget.view.fixes[1 - _TRAIL :], fix))

    def _on_sky(self, message: Pmt) -> None:
        self._show(sky=read_observations(message)[2])

    def _on_status(self, message: Pmt) -> None:
        self._show(**read_status(message))
