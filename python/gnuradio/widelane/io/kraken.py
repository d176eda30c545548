"""KrakenSDR Source."""

from gnuradio.widelane.io.recording import recording_source

from widelane import InputError
from widelane.recording import open_recording
from widelane.settings.common import SAMPLE_TYPE
from widelane.settings.recording import KRAKEN_ADDRESS, KRAKEN_OUTPUTS


class kraken_source(recording_source):
    """The antennas of a KrakenSDR, from the frames of its firmware, Heimdall.

    Frames of calibration are passed over, and the sample after them gets an `rx_time` tag. The
    radio's own configuration sets its frequency, rate and gain.

    Args:
        address: Its IQ server, as tcp://HOST:5000, or a file of frames.
        outputs: The number of channels that it must have.
        sample_type: "fc32" for complex float32, or "sc16" for pairs of int16.
        carrier_hz: The radio frequency to bring to 0 Hz, if that is not the centre.
    """

    def __init__(
        self,
        address: str = KRAKEN_ADDRESS,
        *,
        outputs: int = KRAKEN_OUTPUTS.default,
        sample_type: str = SAMPLE_TYPE.default,
        carrier_hz: float | None = None,
    ) -> None:
        KRAKEN_OUTPUTS.check(outputs)
        recording = open_recording(address, carrier_hz=carrier_hz)
        if recording.parts[0].dataset.chunks is None:
            raise InputError(f"{address} does not hold a KrakenSDR's frames")
        super().__init__(recording, outputs=outputs, sample_type=sample_type)
