"""What the Anti-Jam GPS Receiver and the Correlator Bank share."""

from collections.abc import Callable
from dataclasses import replace

from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES
from gnuradio.widelane.base.timed_block import TimedBlock

from widelane.gnss import CorrelatorBank

_CPU_CALL_S, _GPU_CALL_S = 0.1, 0.4
_SC16_BYTES, _MOST_GROWTH = 4, 4


class TrackingBlock(TimedBlock):
    """A block whose streams go to a correlator bank, which its _begin() puts in `_banks`."""

    _banks: list[CorrelatorBank]  # one for each band

    @property
    def device(self) -> str:
        """The back end that the correlators run on."""
        return str(self._banks[-1].device)

    def set_beamformer(self, beamformer: str) -> None:
        """Change how the beams are formed while running.

        Args:
            beamformer: "mvdr", "applebaum", "power-inversion" or "none".
        """
        self._change_banks("beamformer", lambda bank: bank.set_beamformer(beamformer))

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
        self._change_banks(name, lambda bank: bank.set_loops(replace(bank.loops, **{name: value})))

    def _change_banks(self, setting: str, change: Callable[[CorrelatorBank], None]) -> None:
        def change_all() -> None:
            for bank in self._banks:
                change(bank)

        self._later(setting, change_all)

    @property
    def _bank(self) -> CorrelatorBank:
        return self._banks[0]

    def _buffer_bytes(self) -> int:
        """Each call has a cost whatever its size, so at a high rate the buffers are larger."""
        bank = self._banks[-1]
        call_s, least = (
            (_GPU_CALL_S, GPU_BUFFER_BYTES)
            if bank.device.is_gpu
            else (_CPU_CALL_S, CPU_BUFFER_BYTES)
        )
        wanted = round(call_s * bank.rate_hz) * bank.elements * _SC16_BYTES
        return min(max(wanted, least), _MOST_GROWTH * least)

    def _pause(self) -> None:
        super()._pause()
        self._bank.unlock_pages()  # GNU Radio may now free the buffers that the GPU reads from.
