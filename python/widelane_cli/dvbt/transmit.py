"""`dvbt transmit`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from widelane import InputError
from widelane.device import choose_device
from widelane.dvbt import Transmitter
from widelane.dvbt.standard.packets import PACKET_BYTES
from widelane.dvbt.transmitter.packets import made_up_packets
from widelane.recording import write_sigmf
from widelane_cli.common.destinations import check_outputs, check_recording_output, picture_file
from widelane_cli.common.output import Output

_SETTINGS = "mode", "guard", "constellation", "code_rate", "cell_id", "bandwidth_hz"
_PIECE_BYTES = 512 * PACKET_BYTES
_USUAL_DURATION_S = 1.0


def _file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


def run(options: dict[str, Any]) -> int:
    """Write the recording that the options name, and return the exit status."""
    output, source, path = (
        Output(options["as_json"], options["jsonl"]),
        options["source"],
        options["output"],
    )
    if options["device"] == "cuda":
        raise InputError("the transmitter runs only on the CPU")
    if source and options["duration_s"]:
        raise InputError("--duration is for the test stream; a file is sent whole")
    pair = check_recording_output(path, overwrite=options["overwrite"])
    check_outputs([source] if source else [], {"a picture": options["plot"]}, pair)
    transmitter = Transmitter(**{name: options[name] for name in _SETTINGS})
    bits = (options["duration_s"] or _USUAL_DURATION_S) * transmitter.bits_per_s
    stream = _file_pieces(source) if source else made_up_packets(int(bits / 8 / PACKET_BYTES) + 1)
    latest = np.empty(0, np.complex64)

    def pieces() -> Iterator[np.ndarray]:
        nonlocal latest
        for piece in stream:
            yield transmitter.process(piece)[None]
        if not transmitter.packets:
            raise InputError(f"{source} holds no transport packets of {PACKET_BYTES} bytes")
        latest = transmitter.flush()
        yield latest[None]

    with picture_file(options["plot"]) as picture:
        began_s = time.perf_counter()
        samples = write_sigmf(
            path,
            pieces(),
            rate_hz=transmitter.rate_hz,
            frequency_hz=options["frequency"],
            description="Simulated DVB-T",
        )
        elapsed_s = time.perf_counter() - began_s
        if picture:
            from widelane_cli.dvbt.plots import draw_sent

            draw_sent(picture, latest, transmitter.rate_hz)
    result = {
        "device": str(choose_device("cpu", gpu_is_faster=False)),
        "elapsed_s": elapsed_s,
        "packets": transmitter.packets,
        "samples": samples,
        "rate_hz": transmitter.rate_hz,
        "bits_per_s": transmitter.bits_per_s,
    }
    summary = (
        f"{transmitter.packets} packets at {transmitter.bits_per_s:.0f} bit/s, "
        f"in {samples} samples at {transmitter.rate_hz / 1e6:.7g} Msps"
    )
    output.result(result, summary)
    return 0
