"""QT GUI GPS Sink: the block that feeds a receiver's messages to the display."""

from dataclasses import replace
from typing import Any

import numpy as np
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt
from gnuradio.widelane.gps.messages import read_observations
from gnuradio.widelane.gps.view import View, with_fix, with_status
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array.geometry import check_positions
from widelane.gnss.signals.catalogue import named_signals
from widelane.settings.gnss import SHOWN_PRN, SIGNAL


class qtgui_gps_sink(Block):
    """Shows the sky, C/N0, one beam's pattern, the threats, and the position with its bounds.

    It takes a receiver's `fix`, `observations` and `status` messages.

    Args:
        positions_m: [element, east north up]. Without them there is no beam pattern.
        prn: The extended PRN whose beam pattern is shown; 0 shows that of the strongest.
        signal: The receiver's signals. The pattern is that of their first band.
    """

    def __init__(
        self,
        *,
        positions_m: ArrayLike = (),
        prn: int = SHOWN_PRN.default,
        signal: str = SIGNAL.default,
    ) -> None:
        # Qt is imported only here, so that the other blocks work without it.
        from gnuradio.widelane.gps.panels import Panels
        from PyQt5.QtWidgets import QApplication

        if QApplication.instance() is None:
            raise InputError("QT GUI GPS Sink needs a flowgraph whose Generate Options are QT GUI")
        positions = check_positions(positions_m) if np.size(positions_m) else None
        self._widget = Panels(positions, named_signals(signal)[0].carrier_hz)
        self.set_prn(prn)
        self._begin()
        handlers = {
            "fix": self._on_fix,
            "observations": self._on_observations,
            "status": self._on_status,
        }
        super().__init__("QT GUI GPS Sink", handlers=handlers)

    def qwidget(self) -> Any:
        """The widget, for the flowgraph's window to hold."""
        return self._widget

    def set_prn(self, prn: int) -> None:
        """Choose whose beam pattern is shown.

        Args:
            prn: A satellite, or 0 for the strongest.
        """
        self._widget.prn = SHOWN_PRN.check(prn)

    def _begin(self) -> None:
        self._widget.view = View()

    def _on_fix(self, message: Pmt) -> None:
        self._widget.view = with_fix(self._widget.view, message)

    def _on_observations(self, message: Pmt) -> None:
        epoch = read_observations(message)
        if epoch.position:  # without a fix, the satellites have no directions
            self._widget.view = replace(self._widget.view, sky=epoch.observations)

    def _on_status(self, message: Pmt) -> None:
        self._widget.view = with_status(self._widget.view, message)
