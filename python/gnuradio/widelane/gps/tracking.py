"""What the Anti-Jam GPS Receiver and the Correlator Bank share."""

from dataclasses import replace

from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES
from gnuradio.widelane.base.timed_block import TimedBlock

from widelane.gnss import CorrelatorBank


class TrackingBlock(TimedBlock):
    """A block whose streams go to a correlator bank, which its _begin() puts in `_bank`."""

    _bank: CorrelatorBank

    @property
    def device(self) -> str:
        """The back end that the correlators run on."""
        return str(self._bank.device)

    def set_beamformer(self, beamformer: str) -> None:
        """Change how the beams are formed while running.

        Args:
            beamformer: "mvdr", "applebaum", "power-inversion" or "none".
        """
        self._later("beamformer", lambda: self._bank.set_beamformer(beamformer))

    def set_pll_bandwidth_hz(self, pll_bandwidth_hz: float) -> None:
        """Change the carrier loops while running.

        Args:
            pll_bandwidth_hz: Their noise bandwidth.
        """
        self._set_loop("pll_bandwidth_hz", pll_bandwidth_hz)

    def set_dll_bandwidth_hz(self, dll_bandwidth_hz: float) -> None:
        """Change the code loops while running.

        Args:
            dll_bandwidth_hz: Their noise bandwidth.
        """
        self._set_loop("dll_bandwidth_hz", dll_bandwidth_hz)

    def _set_loop(self, name: str, value: float) -> None:
        self._later(name, lambda: self._bank.set_loops(replace(self._bank.loops, **{name: value})))

    def _buffer_bytes(self) -> int:
        return GPU_BUFFER_BYTES if self._bank.device.is_gpu else CPU_BUFFER_BYTES

    def _pause(self) -> None:
        super()._pause()
        self._bank.unlock_pages()  # GNU Radio may now free the buffers that the GPU reads from.
